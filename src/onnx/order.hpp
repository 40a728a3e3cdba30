#pragma once

// What nodes depend on. ONNX demands that a graph be sorted, but converters leave nodes where they add them.

#include "onnx/model.hpp"

namespace clarion::onnx {

/// The node's inputs, and what its subgraphs read from outside themselves.
std::set<std::string> names_read_by(const Node& node);

/// The nodes' positions, each after those that it uses and otherwise in order. Nodes in or behind a cycle
/// come last, where lowering them reports the tensor that is not there.
Integers execution_order(const std::vector<Node>& nodes);

}  // namespace clarion::onnx
