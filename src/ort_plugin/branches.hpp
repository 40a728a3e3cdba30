#pragma once

// Before 1.27, ONNX Runtime does not give a fused node the tensors that only its subgraphs read. It can
// instead run an If itself, in the provider's name, with each branch partitioned like a graph of its own.
//
// It offers the branches before the graph around them shows whether that is needed. So they are always fused
// there, and compiled only if they run. An If that can then be claimed whole gets their nodes back.

#include "ort_plugin/graph.hpp"

namespace clarion::ort {

/// Whether the node is an If whose branches read other tensors than constants from outside.
bool is_capturing_if(Ort::ConstNode node);

/// Has ONNX Runtime's own kernel for If.
Ort::KernelRegistry make_branch_registry();

}  // namespace clarion::ort
