#pragma once

#include "compiler/passes/passes.hpp"

namespace clarion {

/// Replaces a matmul by an attention if it weighs values by the softmax of a product.
void raise_attention(Compilation& compilation, Node& node);

}  // namespace clarion
