#pragma once

#include <clarion/tensor.hpp>

namespace clarion {

/// The types that kernels compute with as f32, and that a program's precision applies to. f64 is not one.
inline bool is_float(ElementType type) {
    return type == ElementType::f32 || type == ElementType::f16 || type == ElementType::bf16;
}
inline bool is_real(ElementType type) { return is_float(type) || type == ElementType::f64; }
inline bool is_integer(ElementType type) { return !is_real(type) && type != ElementType::boolean; }
inline bool is_byte(ElementType type) { return type == ElementType::i8 || type == ElementType::u8; }

}  // namespace clarion
