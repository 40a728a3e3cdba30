#pragma once

#include "compiler/graph.hpp"

namespace clarion {

/// Replaces the last node of x / sqrt(mean(x * x) + epsilon) by an RMS norm or, if x is centred, by a norm.
bool raise_norm(Graph& graph, Node& node);

}  // namespace clarion
