#pragma once

#include "onnx/model.hpp"

#include <clarion/topology.hpp>

namespace clarion::onnx {

/// Every tensor name of the model can be found in the result, and every node name that nothing else has.
/// A node that fails does not end the work: the one error lists all missing operators and other failures.
Topology lower(Model model, const OnnxOptions& options = {});
/// Tries each node as `lower` does.
std::vector<NodeSupport> query(Model model, const OnnxOptions& options = {});

}  // namespace clarion::onnx
