// Work that is done once, on the device, instead of in every run.

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"

#include <algorithm>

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

/// normalised * scale + shift, with a vector along the last axis for each of the two.
struct AffineNorm {
    Result* normalised;
    Result* scale;
    Result* shift;
};

std::optional<AffineNorm> match_affine_norm(const Result& result) {
    const auto shifted = match_with_constant(*result.producer, Function::add);
    if (!shifted || !shifted->data->sole_user()) return {};
    const auto scaled = match_with_constant(*shifted->data->producer, Function::multiply);
    if (!scaled || !sole_producer<Normalize>(*scaled->data)) return {};
    for (const Result* operand : {scaled->constant, shifted->constant})
        if (operand->shape() != Shape{result.shape().back()}) return {};
    return AffineNorm{scaled->data, scaled->constant, shifted->constant};
}

/// The weights are its own, so that changing them makes no second copy.
bool is_layer_on(const Node& node, const Result& data) {
    if (!node.is<MatMul>() || node.inputs[0] != &data) return false;
    const Result& weights = *node.inputs[1];
    return weights.is_constant() && weights.rank() == 2 && weights.sole_user();
}

void fold_into_layer(Graph& graph, Node& layer, const AffineNorm& norm) {
    Node* const user = layer.output().sole_user();
    const auto biased = user ? match_with_constant(*user, Function::add) : std::nullopt;
    Result& weights = *layer.inputs[1];
    Rewriter rewriter(graph, biased ? *user : layer);
    Result& scaled = rewriter.apply(Function::multiply,
                                    {&weights, &rewriter.reshape(*norm.scale, {weights.shape()[0], 1})});
    Result& sums = rewriter.add(MatMul{}, {norm.normalised, &scaled});
    sums.producer->absorb_name(*layer.inputs[0]->producer);
    sums.producer->absorb_name(layer);
    Result* bias = &rewriter.add(MatMul{}, {norm.shift, &weights});
    if (biased) bias = &rewriter.apply(Function::add, {bias, biased->constant});
    rewriter.finish(rewriter.apply(Function::add, {&sums, bias}));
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

void fold_layer_norm(Compilation& compilation) {
    // Folding removes later nodes, so all are found first.
    std::vector<std::pair<Node*, AffineNorm>> layers;
    for (const Node& node : compilation.graph.nodes) {
        const Result& data = node.output();
        const auto norm = match_affine_norm(data);
        const auto is_layer = [&](const Node* user) { return is_layer_on(*user, data); };
        if (!norm || data.output_uses > 0 || !std::ranges::all_of(data.users, is_layer)) continue;
        for (Node* layer : data.users) layers.emplace_back(layer, *norm);
    }
    for (const auto& [layer, norm] : layers) fold_into_layer(compilation.graph, *layer, norm);
}

}  // namespace clarion
