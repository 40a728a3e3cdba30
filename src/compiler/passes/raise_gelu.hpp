#pragma once

#include "compiler/graph.hpp"

namespace clarion {

/// Replaces `node` if it ends x * (1 + erf(...)) / 2, or the approximation of that by tanh.
void raise_gelu(Graph& graph, Node& node);

}  // namespace clarion
