#pragma once

#include <clarion/topology.hpp>

namespace clarion::cli {

/// True if the ranks agree, and each size that `declared` fixes.
bool fits(const Shape& shape, const Shape& declared);

/// Reads a file of the format that its extension names, and gives it the port's element type.
Tensor read_input(const std::filesystem::path& path, const Port& port);

}  // namespace clarion::cli
