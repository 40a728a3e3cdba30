#pragma once

#include "compiler/kernel_chooser.hpp"

namespace clarion {

/// Makes one node of a depthwise convolution or a pooling and the convolutions beside it, where one kernel
/// takes less time than theirs. That depends on the sizes, so each schedule decides anew.
void join_layers(Graph& graph, KernelChooser& chooser);

}  // namespace clarion
