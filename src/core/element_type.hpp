#pragma once

#include <clarion/tensor.hpp>

namespace clarion {

inline bool is_float(ElementType type) { return type == ElementType::f32 || type == ElementType::f16; }
inline bool is_integer(ElementType type) { return !is_float(type) && type != ElementType::boolean; }

}  // namespace clarion
