#include "ort_plugin/claims.hpp"

#include "core/utility.hpp"
#include "onnx/lower.hpp"

namespace clarion::ort {
namespace {

using Group = std::vector<std::size_t>;
using Refuse = std::function<void(std::size_t node, const std::string& reason)>;

/// The model without the refused nodes, whose outputs are inputs instead.
onnx::Model remainder_of(const ReadGraph& graph, const std::vector<bool>& is_refused) {
    onnx::Model model{.opset = graph.model.opset, .graph = {.sources = graph.model.graph.sources}};
    for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
        if (!is_refused[node]) {
            model.graph.nodes.push_back(graph.model.graph.nodes[node]);
            continue;
        }
        for (const Ort::ConstValueInfo& output : graph.nodes[node].GetOutputs())
            if (output != nullptr) model.graph.sources.push_back(source_of(output));
    }
    return model;
}

/// The importer gets no further than a node that it refuses, so it is asked again without those.
void refuse_unsupported(const ReadGraph& graph, std::vector<bool>& is_refused, const Refuse& refuse) {
    for (bool has_more = true; has_more;) {
        has_more = false;
        const std::vector<NodeSupport> answers = onnx::query(remainder_of(graph, is_refused));
        std::vector<bool> has_failed(graph.nodes.size());
        for (std::size_t node = 0, asked = 0; node < graph.nodes.size(); ++node) {
            if (is_refused[node]) continue;
            const std::string& refusal = answers[asked++].refusal;
            has_failed[node] = !refusal.empty();
            const auto failed = [&](std::size_t producer) { return has_failed[producer]; };
            if (refusal.empty() || std::ranges::any_of(graph.producers[node], failed)) continue;
            refuse(node, refusal);
            has_more = true;
        }
    }
}

/// The other providers and Clarion take turns, and each node goes in the first turn that can hold it.
std::vector<Group> group_nodes(const ReadGraph& graph, const std::vector<bool>& is_refused) {
    std::vector<std::size_t> turns(graph.nodes.size());
    std::vector<Group> groups;
    for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
        std::size_t& turn = turns[node];
        for (const std::size_t producer : graph.producers[node]) turn = std::max(turn, turns[producer]);
        if ((turn % 2 == 0) != is_refused[node]) ++turn;
        if (is_refused[node]) continue;
        groups.resize(std::max(groups.size(), turn / 2 + 1));
        groups[turn / 2].push_back(node);
    }
    return groups;
}

/// ONNX Runtime 1.24 does not give a fused node the tensors that only subgraphs read. True if it refuses any.
bool refuse_captures(const ReadGraph& graph, const Group& group, const Refuse& refuse) {
    std::set<std::string> at_hand;
    for (const std::size_t node : group) {
        const onnx::Node& each = graph.model.graph.nodes[node];
        at_hand.insert(each.inputs.begin(), each.inputs.end());
        at_hand.insert(each.outputs.begin(), each.outputs.end());
    }
    for (const std::size_t node : group) {
        for (const Ort::ConstValueInfo& value : graph.nodes[node].GetImplicitInputs()) {
            if (value.IsConstantInitializer() || at_hand.contains(value.GetName())) continue;
            refuse(node, fmt::format("only its subgraph reads '{}'", value.GetName()));
            return true;
        }
    }
    return false;
}

}  // namespace

std::vector<std::vector<Ort::ConstNode>>
claim_nodes(const ReadGraph& graph, const std::function<void(const std::string&)>& on_refusal) {
    std::vector<bool> is_refused(graph.nodes.size());
    const Refuse refuse = [&](std::size_t node, const std::string& reason) {
        is_refused[node] = true;
        on_refusal(fmt::format("{} is left to another provider: {}",
                               onnx::place_of(graph.model.graph.nodes[node]), reason));
    };
    std::vector<Group> groups;
    do {
        refuse_unsupported(graph, is_refused, refuse);
        groups = group_nodes(graph, is_refused);
    } while (std::ranges::any_of(groups,
                                 [&](const Group& group) { return refuse_captures(graph, group, refuse); }));
    return map(groups, [&](const Group& group) {
        return map(group, [&](std::size_t node) { return graph.nodes[node]; });
    });
}

}  // namespace clarion::ort
