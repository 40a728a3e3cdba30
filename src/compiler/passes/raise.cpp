#include "compiler/passes/raise_attention.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

#include <cmath>
#include <numbers>

namespace clarion {
namespace {

/// True if they differ by no more than the rounding of a constant of this type. In bf16, the roots that GELU
/// uses round to the same numbers as in f16.
bool is_near(float value, float wanted, ElementType element) {
    return std::abs(value - wanted) < (element == ElementType::f32 ? 5e-7F : 3e-4F) * std::abs(wanted);
}

/// True for 1 + erf(x / sqrt(2)).
bool is_twice_normal_distribution(const Result& result, const Result& x) {
    const auto sum = match_with_constant(*result.producer, Function::add);
    if (!sum || float_of(*sum->constant) != 1.0F || !applies(*sum->data->producer, Function::erf))
        return false;
    const Scaled argument = without_factors(*sum->data->producer->inputs[0]);
    return argument.data == &x &&
           is_near(argument.factor, 1 / std::numbers::sqrt2_v<float>, x.layout.element);
}

/// The half may multiply either factor, or their product.
void raise_gelu(Graph& graph, Node& node) {
    const Scaled product = without_factors(node.output());
    const Node& multiplication = *product.data->producer;
    if (!applies(multiplication, Function::multiply)) return;
    for (const int first : {0, 1}) {
        const Scaled x = without_factors(*multiplication.inputs[first]);
        const Scaled gate = without_factors(*multiplication.inputs[1 - first]);
        if (product.factor * x.factor * gate.factor != 0.5F || x.data->shape() != node.output().shape())
            continue;
        if (!is_twice_normal_distribution(*gate.data, *x.data)) continue;
        Rewriter rewriter(graph, node);
        return rewriter.finish(rewriter.apply(Function::gelu, {x.data}));
    }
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
        else if (node.is<Pointwise>() && !raise_rms_norm(graph, node))
            raise_gelu(graph, node);
    });
}

}  // namespace clarion
