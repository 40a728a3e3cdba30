#pragma once

#include <clarion/topology.hpp>

namespace clarion::cli {

/// True if the ranks agree, and each size that `declared` fixes.
bool fits(const Shape& shape, const Shape& declared);

/// Reads a file of the format that its extension names, and gives it the port's element type.
Tensor read_input(const std::filesystem::path& path, const Port& port);

/// Reads a .npy or .pb file in the type that it has.
Tensor read_expected_output(const std::filesystem::path& path);

}  // namespace clarion::cli
