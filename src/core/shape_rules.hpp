#pragma once

#include "core/shape.hpp"

namespace clarion {

std::string_view name_of(const Primitive& primitive);

/// Checks a primitive against its inputs and gives the types of its outputs.
///
/// It also puts the primitive in normal form, on which all later stages rely: no axis is negative, a
/// window's lists have their full length, and a reshape has no -1.
std::vector<TensorType> infer_types(Primitive& primitive, const std::vector<TensorType>& inputs,
                                    Guards& guards);

/// Replaces symbols in the primitive's fields.
void substitute(Primitive& primitive, const Bindings& bindings);

}  // namespace clarion
