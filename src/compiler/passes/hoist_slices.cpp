// A classifier reads one token of a transformer's last layer. The nodes that treat each row on its own then
// need not compute the others.

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"
#include "kernel_selector/problem_key.hpp"

#include <ranges>

namespace clarion {
namespace {

/// The part of a tensor that is read; nothing for all of it.
using Part = std::optional<Slice>;

bool are_same(const Part& left, const Part& right) {
    return left && right && primitive_key(*left) == primitive_key(*right);
}

/// What a node reads of each input for a slice of its result. Empty if it cannot compute that alone.
std::vector<Part> parts_read(const Node& node, const Slice& slice) {
    const Result& output = node.output();
    if (node.is<Normalize>() && !contains(node.as<Normalize>()->axes, slice.axis)) return {slice};
    if (node.is<RmsNormalize>() && slice.axis < output.rank() - 1) return {slice};
    if (node.is<MatMul>() && node.inputs[1]->rank() == 2 && slice.axis < output.rank() - 1)
        return {slice, {}};
    if (!node.is<Pointwise, Reorder>()) return {};
    std::vector<Part> parts;
    for (const Result* input : node.inputs) {
        const Dimension size = at_rank(input->shape(), output.rank())[slice.axis];
        if (size != 1 && size != output.shape()[slice.axis]) return {};
        parts.push_back(size == 1 ? Part() : slice);
        if (size != 1) parts.back()->axis -= output.rank() - input->rank();
    }
    return parts;
}

/// By node id, for the nodes whose users all read the same slice.
using Needs = std::map<std::size_t, std::vector<Part>>;

Part common_part(const Result& result, const Needs& needs) {
    std::vector<Part> parts(result.output_uses);
    for (const Node* user : result.users) {
        const auto need = needs.find(user->id);
        if (need == needs.end() && !user->is<Slice>()) return {};
        for (std::size_t input = 0; input < user->inputs.size(); ++input)
            if (user->inputs[input] == &result)
                parts.push_back(user->is<Slice>() ? *user->as<Slice>() : need->second[input]);
    }
    const auto is_first = [&](const Part& part) { return are_same(part, parts.front()); };
    return !parts.empty() && std::ranges::all_of(parts, is_first) ? parts.front() : Part();
}

Needs find_needs(const Graph& graph) {
    Needs needs;
    for (const Node& node : std::views::reverse(graph.nodes)) {
        const Part part = node.is_constant ? Part() : common_part(node.output(), needs);
        if (!part || part->count == node.output().shape()[part->axis]) continue;
        if (std::vector<Part> parts = parts_read(node, *part); !parts.empty())
            needs[node.id] = std::move(parts);
    }
    return needs;
}

}  // namespace

void hoist_slices(Compilation& compilation) {
    Graph& graph = compilation.graph;
    const Needs needs = find_needs(graph);
    std::map<std::size_t, Result*> sliced;
    const auto is_sliced = [&](const Result* result) { return sliced.contains(result->producer->id); };
    graph.for_each([&](Node& node) {
        // Only a matmul is worth it. A slice before a pointwise node would keep that from fusing.
        if (!node.is<MatMul>() && std::ranges::none_of(node.inputs, is_sliced)) return;
        if (node.is<Slice>()) return graph.replace(node, *sliced.at(node.inputs[0]->producer->id));
        if (!needs.contains(node.id)) return;

        Rewriter rewriter(graph, node);
        std::vector<Result*> inputs = node.inputs;
        for (std::size_t index = 0; index < inputs.size(); ++index) {
            Result*& input = inputs[index];
            if (const Part& part = needs.at(node.id)[index])
                input = is_sliced(input) ? sliced.at(input->producer->id) : &rewriter.add(*part, {input});
        }
        sliced[node.id] = &rewriter.add(node.operation.primitive, inputs);
        sliced[node.id]->producer->absorb_name(node);
    });
}

}  // namespace clarion
