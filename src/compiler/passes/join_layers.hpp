#pragma once

#include "compiler/kernel_chooser.hpp"

namespace clarion {

/// Makes one node of neighbouring convolutions, of one and its pooling, or of a matmul and its norm, where
/// one kernel takes less time than theirs. That depends on the sizes, so each schedule decides anew.
void join_layers(Graph& graph, KernelChooser& chooser);
/// Likewise, has matmuls with centred weights read the input of the layer norm before them. It takes the
/// norms that `join_layers` has left, since that spares more.
void join_norms(Graph& graph, KernelChooser& chooser);

}  // namespace clarion
