#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"

namespace clarion {
namespace {

void lower_fully_connected(Graph& graph, Node& node) {
    Rewriter rewriter(graph, node);
    Result& product =
        rewriter.add(MatMul{}, {node.inputs[0], &rewriter.add(Permute{{1, 0}}, {node.inputs[1]})});
    rewriter.finish(node.inputs.size() == 3 ? rewriter.apply(Function::add, {&product, node.inputs[2]})
                                            : product);
}

void split_off_bias(Graph& graph, Node& node) {
    Rewriter rewriter(graph, node);
    Shape by_channel(node.output().rank() - 1, 1);
    by_channel[0] = node.output().shape()[1];
    Result& sums = rewriter.add(node.operation.primitive, {node.inputs[0], node.inputs[1]});
    rewriter.finish(rewriter.apply(Function::add, {&sums, &rewriter.reshape(*node.inputs[2], by_channel)}));
}

bool changes_nothing(const Node& node) {
    if (applies(node, Function::identity)) return true;
    if (const auto* reorder = node.as<Reorder>())
        return reorder->order.empty() && node.output().type() == node.inputs[0]->type();
    return node.is<Reshape, Broadcast>() && node.output().shape() == node.inputs[0]->shape();
}

}  // namespace

void lower(Compilation& compilation) {
    Graph& graph = compilation.graph;
    graph.for_each([&](Node& node) {
        if (node.is<FullyConnected>())
            lower_fully_connected(graph, node);
        else if (node.is<Convolution>() && node.inputs.size() == 3)
            split_off_bias(graph, node);
        else if (changes_nothing(node))
            graph.replace(node, *node.inputs[0]);
    });
}

}  // namespace clarion
