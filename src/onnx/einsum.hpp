#pragma once

#include "onnx/builder.hpp"

namespace clarion::onnx {

/// NumPy's einsum, as matrix products from left to right.
Operand einsum(std::string equation, const std::vector<Operand>& operands);

}  // namespace clarion::onnx
