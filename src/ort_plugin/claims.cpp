#include "ort_plugin/claims.hpp"

#include "core/topology.hpp"
#include "core/utility.hpp"
#include "onnx/lower.hpp"

#include <array>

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

/// An operator may compute in f64 whatever its tensors' types, so this asks what the nodes are lowered to.
void refuse_f64(const ReadGraph& graph, const std::vector<bool>& is_refused, const Refuse& refuse) {
    // A node's primitives are named after it.
    constexpr std::string_view mark = "claimed node #";
    ReadGraph marked = graph;
    for (std::size_t node = 0; node < graph.nodes.size(); ++node)
        marked.model.graph.nodes[node].name = fmt::format("{}{}", mark, node);
    const Topology topology = onnx::lower(remainder_of(marked, is_refused));

    const auto is_f64 = [](const TensorType& type) { return type.element == ElementType::f64; };
    for (const auto& step : topology.impl().nodes) {
        if (!step.name.starts_with(mark)) continue;
        const std::size_t node = std::stoul(step.name.substr(mark.size()));
        const auto inputs = map(step.inputs, [&](Value input) { return topology.type_of(input); });
        if (!is_refused[node] &&
            (std::ranges::any_of(inputs, is_f64) || std::ranges::any_of(step.outputs, is_f64)))
            refuse(node, "the device cannot compute with f64");
    }
}

void refuse_large_weights(const ReadGraph& graph, std::int64_t most_bytes, const Refuse& refuse) {
    for (const onnx::Source& source : graph.model.graph.sources) {
        const auto* const constant = std::get_if<Constant>(&source.content);
        if (constant == nullptr || std::ssize(constant->value.bytes()) <= most_bytes) continue;
        for (std::size_t node = 0; node < graph.nodes.size(); ++node)
            if (contains(graph.model.graph.nodes[node].inputs, source.name))
                refuse(node, fmt::format("'{}' exceeds the device's largest allocation of {} bytes",
                                         source.name, most_bytes));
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

/// Refuses the nodes whose subgraphs alone read some tensor.
void refuse_captures(const ReadGraph& graph, const Group& group, const Refuse& refuse) {
    std::set<std::string> at_hand;
    for (const std::size_t node : group) {
        const onnx::Node& each = graph.model.graph.nodes[node];
        at_hand.insert(each.inputs.begin(), each.inputs.end());
        at_hand.insert(each.outputs.begin(), each.outputs.end());
    }
    for (const std::size_t node : group) {
        for (const Ort::ConstValueInfo& value : graph.nodes[node].GetImplicitInputs()) {
            if (value.IsConstantInitializer() || at_hand.contains(value.GetName())) continue;
            refuse(node, fmt::format("only its subgraph reads '{}', which takes ONNX Runtime 1.27",
                                     value.GetName()));
        }
    }
}

/// Only tensors can leave a group, so this refuses the nodes whose sequences are read outside it.
void refuse_leaving_sequences(const ReadGraph& graph, const Group& group, const Refuse& refuse) {
    std::map<std::string, std::size_t> sequences;
    for (const std::size_t node : group)
        for (const Ort::ConstValueInfo& value : graph.nodes[node].GetOutputs())
            if (value != nullptr && value.TypeInfo() != nullptr &&
                value.TypeInfo().GetONNXType() == ONNX_TYPE_SEQUENCE)
                sequences.emplace(value.GetName(), node);
    if (sequences.empty()) return;
    for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
        if (std::ranges::binary_search(group, node)) continue;
        for (const auto& values : {graph.nodes[node].GetInputs(), graph.nodes[node].GetImplicitInputs()})
            for (const std::string& name : names_of(values))
                if (sequences.contains(name))
                    refuse(sequences.at(name), fmt::format("the sequence '{}' is needed elsewhere", name));
    }
}

}  // namespace

Claims claim_nodes(const ReadGraph& graph, const Abilities& abilities) {
    Claims claims;
    std::vector<bool> is_refused;
    for (const Ort::ConstNode& node : graph.nodes) is_refused.push_back(!node.GetEpName().empty());
    const Refuse refuse = [&](std::size_t node, const std::string& reason) {
        if (is_refused[node]) return;
        is_refused[node] = true;
        claims.refusals.push_back(
            {graph.nodes[node], fmt::format("{} is left to another provider: {}",
                                            onnx::place_of(graph.model.graph.nodes[node]), reason)});
    };
    refuse_large_weights(graph, abilities.max_allocation, refuse);
    // The outputs of a refused node become inputs, of which less is known, so others may follow it.
    std::vector<Group> groups;
    for (bool has_more = true; has_more;) {
        refuse_unsupported(graph, is_refused, refuse);
        const std::size_t before = claims.refusals.size();
        if (!abilities.has_f64) refuse_f64(graph, is_refused, refuse);
        groups = group_nodes(graph, is_refused);
        for (const Group& group : groups) refuse_leaving_sequences(graph, group, refuse);
        if (!abilities.gets_captures)
            for (const Group& group : groups) refuse_captures(graph, group, refuse);
        has_more = claims.refusals.size() > before;
    }
    for (const Group& group : groups)
        claims.groups.push_back(map(group, [&](std::size_t node) { return graph.nodes[node]; }));
    return claims;
}

bool is_heavy(Ort::ConstNode node) {
    // As parts of names, these also cover the fused, quantised and transposed kinds.
    constexpr std::array kinds{"Attention", "Conv", "Einsum", "Gemm", "GRU", "LSTM", "MatMul", "RNN"};
    const std::string name = node.GetOperatorType();
    if (std::ranges::any_of(kinds, [&](const char* kind) { return name.find(kind) != std::string::npos; }))
        return true;
    return std::ranges::any_of(node.GetSubgraphs(), [](const auto& subgraph) {
        return std::ranges::any_of(subgraph.sub_graph.GetNodes(), is_heavy);
    });
}

}  // namespace clarion::ort
