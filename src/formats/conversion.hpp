#pragma once

#include <clarion/tensor.hpp>

namespace clarion {

/// Rounds floating-point values to `element`, but throws rather than change an integer.
Tensor convert_input(const Tensor& tensor, ElementType element);

/// The same for float64 values, which no `Tensor` can hold.
Tensor convert_input(const Shape& shape, const std::vector<double>& values, ElementType element);

}  // namespace clarion
