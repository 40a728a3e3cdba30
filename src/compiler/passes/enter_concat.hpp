#pragma once

#include "compiler/graph.hpp"

namespace clarion {

/// Moves a pointwise node into the parts of a concat that it reads, if that adds no launch.
void enter_concat(Graph& graph, Node& node);

}  // namespace clarion
