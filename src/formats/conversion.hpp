#pragma once

#include <clarion/tensor.hpp>

namespace clarion {

/// Rounds floating-point values to `element`, but throws rather than change an integer.
Tensor convert_input(const Tensor& tensor, ElementType element);

}  // namespace clarion
