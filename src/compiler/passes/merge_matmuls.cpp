#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// data * weights, with or without a bias, whose result is only looked at through a view: there is no
/// epilogue to lose.
struct Projection {
    Result& weights() const { return *product->inputs[1]; }

    Node* product;
    Node* last;
    Result* bias = nullptr;
};

std::optional<Projection> match_projection(Node& node) {
    if (!node.is<MatMul>() || node.is_constant) return {};
    const Result& weights = *node.inputs[1];
    Node* next = node.output().sole_user();
    if (!weights.is_constant() || weights.rank() != 2 || !next) return {};
    if (next->is_view()) return Projection{&node, &node};
    const auto biased = match_with_constant(*next, Function::add);
    const Node* reader = next->output().sole_user();
    if (!biased || biased->constant->shape() != Shape{weights.shape()[1]} || !reader || !reader->is_view())
        return {};
    return Projection{&node, next, biased->constant};
}

void merge(Graph& graph, const std::vector<Projection>& projections, Result& data) {
    Rewriter rewriter(graph, *projections.front().product);
    Result& weights = rewriter.add(Concat{1}, map(projections, [](auto& each) { return &each.weights(); }));
    Result* all = &rewriter.add(MatMul{}, {&data, &weights});
    all->producer->operation.has_centered_weights = std::ranges::all_of(
        projections, [](const Projection& each) { return each.product->operation.has_centered_weights; });
    const auto bias_of = [&](const Projection& each) {
        return each.bias ? each.bias
                         : &rewriter.add(Broadcast{{each.weights().shape()[1]}},
                                         {&rewriter.scalar(0, all->layout.element)});
    };
    if (std::ranges::any_of(projections, &Projection::bias))
        all = &rewriter.apply(Function::add, {all, &rewriter.add(Concat{0}, map(projections, bias_of))});

    std::vector<Result*> parts;
    Dimension start = 0;
    for (const Projection& projection : projections) {
        const Dimension count = projection.weights().shape()[1];
        parts.push_back(&rewriter.add(Slice{.axis = -1, .start = start, .count = count}, {all}));
        all->producer->absorb_name(*projection.product);
        start = start + count;
    }
    for (std::size_t index = 0; index < parts.size(); ++index)
        graph.replace(*projections[index].last, *parts[index]);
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
