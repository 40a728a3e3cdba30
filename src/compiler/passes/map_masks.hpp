#pragma once

#include "compiler/kernel_chooser.hpp"

namespace clarion {

/// Gives long attentions on NVIDIA's tensor cores a map of their mask, with which they skip the keys that it
/// hides. What a mask holds is known only in a run, so that is done where the map costs little beside them.
void map_masks(Graph& graph, KernelChooser& chooser);

}  // namespace clarion
