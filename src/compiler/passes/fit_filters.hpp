#pragma once

#include "compiler/graph.hpp"

namespace clarion {

/// Rewrites a convolution in f16 or bf16 whose filters are too few to fill a tile of tensor cores.
void fit_filters(Graph& graph, Node& convolution);

}  // namespace clarion
