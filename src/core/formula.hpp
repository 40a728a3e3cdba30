#pragma once

// Sizes and types as text that can be read back.
//
// A formula has integers, symbols, + - * / %, parentheses, min(a, b), max(a, b) and broadcast(a, b). Division
// rounds down, so floor(a) is a. A symbol that is not like a C identifier stands in double quotes, with its
// own doubled. A long formula is let(a, b, ..., result), in which $1 stands for a and $2 for b. Arithmetic
// does not multiply out group(a), which is a.

#include <clarion/tensor.hpp>

namespace clarion {

std::string formula_of(const Dimension& size);
/// For example `[batch, 2 * "x[1]"]`.
std::string formula_of(const Shape& shape);
/// For example `f32[batch, 3]`.
std::string formula_of(const TensorType& type);

Dimension parse_dimension(std::string_view text);
/// The brackets may be left out.
Shape parse_sizes(std::string_view text);
TensorType parse_tensor_type(std::string_view text);
ElementType parse_element_type(std::string_view text);

}  // namespace clarion
