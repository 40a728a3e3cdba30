#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// data * weights + bias, whose result is only looked at through a view: there is no epilogue to lose.
struct Projection {
    Node* product;
    Node* sum;
    Result* bias;
};

std::optional<Projection> match_projection(Node& node) {
    if (!node.is<MatMul>() || node.is_constant) return {};
    const Result& weights = *node.inputs[1];
    Node* sum = node.output().sole_user();
    if (!weights.is_constant() || weights.rank() != 2 || !sum) return {};
    const auto biased = match_with_constant(*sum, Function::add);
    const Node* reader = sum->output().sole_user();
    if (!biased || biased->constant->shape() != Shape{weights.shape()[1]} || !reader || !reader->is_view())
        return {};
    return Projection{&node, sum, biased->constant};
}

void merge(Graph& graph, const std::vector<Projection>& projections, Result& data) {
    Node& first = *projections.front().product;
    Rewriter rewriter(graph, first);
    Result& weights =
        rewriter.add(Concat{1}, map(projections, [](auto& each) { return each.product->inputs[1]; }));
    Result& bias = rewriter.add(Concat{0}, map(projections, [](auto& each) { return each.bias; }));
    Result& all = rewriter.apply(Function::add, {&rewriter.add(MatMul{}, {&data, &weights}), &bias});

    std::vector<Result*> parts;
    Dimension start = 0;
    for (const Projection& projection : projections) {
        const Dimension count = projection.bias->shape()[0];
        parts.push_back(&rewriter.add(Slice{.axis = -1, .start = start, .count = count}, {&all}));
        all.producer->absorb_name(*projection.product);
        start = start + count;
    }
    for (std::size_t index = 0; index < parts.size(); ++index)
        graph.replace(*projections[index].sum, *parts[index]);
}

}  // namespace

void merge_matmuls(Compilation& compilation) {
    Graph& graph = compilation.graph;
    std::vector<std::vector<Projection>> groups;
    std::map<const Result*, std::size_t> group_of;
    for (Node& node : graph.nodes) {
        const auto projection = match_projection(node);
        if (!projection) continue;
        const std::size_t group = group_of.emplace(node.inputs[0], groups.size()).first->second;
        groups.resize(group_of.size());
        groups[group].push_back(*projection);
    }

    // A merged node stands where the first of its group did, so all constants must come before that.
    graph.nodes.sort(
        [](const Node& left, const Node& right) { return left.is_constant > right.is_constant; });
    for (const std::vector<Projection>& group : groups)
        if (group.size() > 1) merge(graph, group, *group.front().product->inputs[0]);
}

}  // namespace clarion
