// Work that is done once, on the device, instead of in every run.

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"

namespace clarion {
namespace {

void fold_scale(Graph& graph, Node& node, const BiasedConvolution& scaled, Result& scale) {
    const Node& convolution = *scaled.convolution;
    Rewriter rewriter(graph, node);
    Shape by_filter(node.output().rank(), 1);
    by_filter[0] = element_count(scale.shape());
    Result& weights =
        rewriter.apply(Function::multiply, {convolution.inputs[1], &rewriter.reshape(scale, by_filter)});
    Result& sums = rewriter.add(convolution.operation.primitive, {convolution.inputs[0], &weights});
    sums.producer->absorb_name(convolution);
    if (!scaled.bias) return rewriter.finish(sums);
    rewriter.finish(
        rewriter.apply(Function::add, {&sums, &rewriter.apply(Function::multiply, {scaled.bias, &scale})}));
}

void fold_shift(Graph& graph, Node& node, const BiasedConvolution& shifted, Result& shift) {
    Rewriter rewriter(graph, node);
    Result& bias = rewriter.apply(Function::add, {shifted.bias, &shift});
    rewriter.finish(rewriter.apply(Function::add, {&shifted.convolution->output(), &bias}));
}

}  // namespace

void fold_constants(Compilation& compilation) {
    compilation.graph.folds_constants = true;
    for (Node& node : compilation.graph.nodes) node.is_constant = Graph::could_be_constant(node);
}

void fold_batch_norm(Compilation& compilation) {
    Graph& graph = compilation.graph;
    graph.for_each([&](Node& node) {
        const auto scale = match_with_constant(node, Function::multiply);
        const auto operands = scale ? scale : match_with_constant(node, Function::add);
        const auto before = operands ? match_biased_convolution(*operands->data) : std::nullopt;
        if (!before || !varies_only_along(*operands->constant, 1, node.output().rank())) return;
        // A small scale would make f16 weights underflow, so there it stays in the epilogue.
        const bool rounds_weights = compilation.options.precision == Precision::f16 ||
                                    node.output().layout.element == ElementType::f16;
        if (scale && rounds_weights) return;
        if (scale)
            fold_scale(graph, node, *before, *operands->constant);
        else if (before->bias)
            fold_shift(graph, node, *before, *operands->constant);
    });
}

}  // namespace clarion
