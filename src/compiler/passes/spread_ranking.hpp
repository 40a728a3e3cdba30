#pragma once

#include "compiler/graph.hpp"

namespace clarion {

/// Ranks the pieces of a very long line, and then their winners, among which the best of the line are.
void spread_ranking(Graph& graph, Node& node);

}  // namespace clarion
