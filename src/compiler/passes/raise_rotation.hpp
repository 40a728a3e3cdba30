#pragma once

#include "compiler/graph.hpp"

namespace clarion {

/// Makes one pointwise expression of a rotary position embedding that ends in this sum. False if none does.
bool raise_rotation(Graph& graph, Node& node);

}  // namespace clarion
