#include "compiler/passes/raise_attention.hpp"
#include "compiler/passes/raise_gelu.hpp"
#include "compiler/passes/raise_rotation.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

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

/// The epsilon of sqrt(mean(x * x) + epsilon), over the last axis.
std::optional<float> epsilon_of_root(const Result& root, const Result& x) {
    if (!applies(*root.producer, Function::sqrt)) return {};
    const auto sum = match_with_constant(*root.producer->inputs[0]->producer, Function::add);
    const Reduce* const mean = sum ? sum->data->producer->as<Reduce>() : nullptr;
    if (!sum || !mean || mean->reduction != Reduction::mean || !mean->keep_axes ||
        mean->axes != Integers{x.rank() - 1} || squared_by(*sum->data->producer->inputs[0]->producer) != &x)
        return {};
    return float_of(*sum->constant);
}

/// The x of 1 / x.
const Result* inverted_by(const Node& node) {
    if (applies(node, Function::reciprocal)) return node.inputs[0];
    return applies(node, Function::divide) && float_of(*node.inputs[0]) == 1.0F ? node.inputs[1] : nullptr;
}

bool raise_rms_norm(Graph& graph, Node& node) {
    if (!applies(node, Function::multiply) && !applies(node, Function::divide)) return false;
    for (const int data : {0, 1}) {
        Result& x = *node.inputs[data];
        const Result* root = applies(node, Function::multiply) ? inverted_by(*node.inputs[1 - data]->producer)
                             : data == 0                       ? node.inputs[1]
                                                               : nullptr;
        const std::optional<float> epsilon = root ? epsilon_of_root(*root, x) : std::nullopt;
        if (!epsilon || !is_float(x.layout.element) || x.shape() != node.output().shape()) continue;
        Rewriter rewriter(graph, node);
        rewriter.finish(rewriter.add(RmsNormalize{*epsilon}, {&x}));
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
        else if (node.is<Pointwise>() && !raise_rms_norm(graph, node) && !raise_swish(graph, node) &&
                 !raise_rotation(graph, node))
            raise_gelu(graph, node);
    });
}

}  // namespace clarion
