#include "compiler/passes/raise_attention.hpp"
#include "compiler/passes/raise_gelu.hpp"
#include "compiler/passes/raise_norm.hpp"
#include "compiler/passes/raise_rotation.hpp"
#include "compiler/passes/rewriting.hpp"

namespace clarion {
namespace {

/// As one function, x * sigmoid(x) reads x once, and so can move with it.
bool raise_swish(Graph& graph, Node& node) {
    if (!applies(node, Function::multiply)) return false;
    for (const int data : {0, 1}) {
        const Node& gate = *node.inputs[1 - data]->producer;
        if (!applies(gate, Function::sigmoid) || gate.inputs[0] != node.inputs[data] ||
            !gate.output().sole_user())
            continue;
        Rewriter rewriter(graph, node);
        Result& swish = rewriter.apply(Function::swish, {node.inputs[data]});
        swish.producer->absorb_name(gate);
        rewriter.finish(swish);
        return true;
    }
    return false;
}

}  // namespace

void raise(Compilation& compilation) {
    Graph& graph = compilation.graph;
    graph.for_each([&](Node& node) {
        if (node.is<MatMul>())
            raise_attention(compilation, node);
        else if (node.is<Pointwise>() && !raise_norm(graph, node) && !raise_swish(graph, node) &&
                 !raise_rotation(graph, node))
            raise_gelu(graph, node);
    });
}

}  // namespace clarion
