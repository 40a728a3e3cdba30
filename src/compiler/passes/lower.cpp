#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/decoding.hpp"
#include "core/errors.hpp"

#include <cmath>

namespace clarion {
namespace {

void lower_fully_connected(Graph& graph, Node& node) {
    Rewriter rewriter(graph, node);
    Result& product = rewriter.add(MatMul{}, {node.inputs[0], &rewriter.transpose(*node.inputs[1])});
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

/// Tokens of one sequence read each other's keys, so an earlier node must append them.
void split_off_append(Graph& graph, Node& node) {
    at_node(node.name, [&] {
        for (const std::size_t input : {paged::cache, paged::lengths, paged::table})
            require(node.inputs[input]->producer->is<Input>(),
                    "its cache, lengths and table must be inputs of the topology");
    });
    if (node.output().shape()[1] == 1) return;
    Node& append = graph.add(&node, node.name + "/append", node.operation, node.inputs,
                             {node.inputs[paged::key]->type()});
    append.operation.cache_work = CacheWork::append;
    node.operation.cache_work = CacheWork::attend;
    graph.set_input(node, paged::key, append.output());
}

/// The whole device finds the peak of each block, which spares the sampler's one group most of the logits.
void split_off_peaks(Graph& graph, Node& node) {
    Rewriter rewriter(graph, node);
    Result* logits = node.inputs[0];
    const Shape shape = logits->shape();
    const Dimension blocks = ceil_divide(shape[1], sample_block);
    if (const Dimension gap = blocks * sample_block - shape[1]; gap != 0)
        logits = &rewriter.add(Pad{{0, 0}, {0, gap}, -INFINITY}, {logits});
    Result& peaks = rewriter.add(Reduce{Reduction::max, {2}, false},
                                 {&rewriter.reshape(*logits, {shape[0], blocks, sample_block})});
    graph.set_inputs(node, {logits, node.inputs[1], &peaks});
    node.operation.arity = node.inputs.size();
}

bool changes_nothing(const Node& node) {
    if (applies(node, Function::identity) || (node.is<Concat>() && node.inputs.size() == 1)) return true;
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
        else if (node.is<PagedAttention>())
            split_off_append(graph, node);
        else if (node.is<Sample>())
            split_off_peaks(graph, node);
        else if (changes_nothing(node))
            graph.replace(node, *node.inputs[0]);
    });
}

}  // namespace clarion
