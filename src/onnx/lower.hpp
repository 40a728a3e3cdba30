#pragma once

#include "onnx/decoder/cached_attention.hpp"
#include "onnx/model.hpp"

#include <clarion/topology.hpp>

namespace clarion::onnx {

/// Every tensor name of the model can be found in the result, and every node name that nothing else has.
/// A node that fails does not end the work: the one error lists all missing operators and other failures.
Topology lower(Model model, const OnnxOptions& options = {});
/// The same without options. It also lists the attentions that operators of a decoder have spelt out.
std::pair<Topology, std::vector<CachedAttention>> lower_with_caches(const Model& model);
/// Tries each node as `lower` does.
std::vector<NodeSupport> query(Model model, const OnnxOptions& options = {});

}  // namespace clarion::onnx
