#pragma once

#include "ort_plugin/graph.hpp"

namespace clarion::ort {

/// What decides on a node, besides the importer.
struct Abilities {
    bool has_f64 = true;
    std::int64_t max_allocation = 0;
    /// Whether ONNX Runtime gives a fused node the tensors that only its subgraphs read.
    bool gets_captures = true;
};

struct Claims {
    struct Refusal {
        Ort::ConstNode node;
        /// Names the node.
        std::string message;
    };

    /// The nodes that Clarion can run, in as few groups as can each be replaced by one node without making a
    /// cycle.
    std::vector<std::vector<Ort::ConstNode>> groups;
    /// The others, but for those that another provider has been given.
    std::vector<Refusal> refusals;
};

Claims claim_nodes(const ReadGraph& graph, const Abilities& abilities);

/// Whether the node, or one in its subgraphs, is of the kinds that take most of a model's time.
bool is_heavy(Ort::ConstNode node);

}  // namespace clarion::ort
