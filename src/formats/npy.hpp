#pragma once

#include <clarion/tensor.hpp>

#include <filesystem>

namespace clarion {

/// Reads a NumPy array of format version 1 to 3, in C or Fortran order and either byte order.
///
/// The values are converted to `wanted`; with no such wish they keep their type.
/// A conversion that would change an integer is an error.
Tensor read_npy(const std::filesystem::path& path, std::optional<ElementType> wanted = {});

/// Replaces the file atomically. The format has no bf16, which is written as f32.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace clarion
