#pragma once

#include "ort_plugin/graph.hpp"

#include <functional>

namespace clarion::ort {

/// The nodes that Clarion can run, in as few groups as can each be replaced by one node without making a
/// cycle. `on_refusal` is told why each other node is left.
std::vector<std::vector<Ort::ConstNode>>
claim_nodes(const ReadGraph& graph, const std::function<void(const std::string&)>& on_refusal);

}  // namespace clarion::ort
