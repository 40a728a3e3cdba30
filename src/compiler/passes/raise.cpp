#include "compiler/passes/half_tensor_cores.hpp"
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

/// A tensor times a number.
struct Scaled {
    Result* data;
    float factor = 1;
};

/// Sees through multiplications and divisions by constant scalars.
Scaled without_factors(Result& result) {
    const Node& node = *result.producer;
    const bool divides = applies(node, Function::divide);
    if (!divides && !applies(node, Function::multiply)) return {&result};
    for (const int data : {0, 1}) {
        const std::optional<float> number = float_of(*node.inputs[1 - data]);
        if (!number || (divides && data == 1) || node.inputs[data]->shape() != result.shape()) continue;
        const Scaled inner = without_factors(*node.inputs[data]);
        return {inner.data, divides ? inner.factor / *number : inner.factor * *number};
    }
    return {&result};
}

/// Also sees through the permutes and reshapes that split heads, and repeats them without the factors.
Scaled heads_without_factors(Rewriter& rewriter, Result& result) {
    const Scaled outer = without_factors(result);
    const Node& view = *outer.data->producer;
    if (!view.is<Permute, Reshape>() || !outer.data->sole_user() || !view.inputs[0]->sole_user())
        return outer;
    const Scaled inner = heads_without_factors(rewriter, *view.inputs[0]);
    if (inner.data == view.inputs[0]) return outer;
    return {&rewriter.add(view.operation.primitive, {inner.data}), outer.factor * inner.factor};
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

/// The x of x * x or x ^ 2.
const Result* squared_by(const Node& node) {
    const bool is_square = (applies(node, Function::multiply) && node.inputs[0] == node.inputs[1]) ||
                           (applies(node, Function::power) && float_of(*node.inputs[1]) == 2.0F);
    return is_square ? node.inputs[0] : nullptr;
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

/// The softmax behind attention's weights, which PyTorch guards with select(is_nan(p), 0, p).
const Node* softmax_behind(const Result& weights) {
    const Node& node = *weights.producer;
    if (!weights.sole_user()) return nullptr;
    if (node.is<Softmax>()) return &node;
    if (!applies(node, Function::select) || float_of(*node.inputs[1]) != 0.0F) return nullptr;
    const Node& test = *node.inputs[0]->producer;
    const Result& guarded = *node.inputs[2];
    const bool is_guard = applies(test, Function::is_nan) && test.inputs[0] == &guarded;
    return is_guard && guarded.producer->is<Softmax>() && guarded.shape() == weights.shape()
               ? guarded.producer
               : nullptr;
}

/// What the guard does: a row with a NaN among its scores weighs all values with zero. That is zero, unless
/// one of them is not finite.
Result& with_guard(Rewriter& rewriter, Result& attention, Result& value) {
    Result& means = rewriter.add(Reduce{Reduction::mean, {value.rank() - 2}}, {&value});
    Result& unweighted = rewriter.apply(Function::subtract, {&means, &means});
    return rewriter.apply(Function::select,
                          {&rewriter.apply(Function::is_nan, {&attention}), &unweighted, &attention});
}

struct Scores {
    Scaled product;
    Result* mask = nullptr;
};

std::optional<Scores> match_scores(Result& logits) {
    const auto is_product = [&](const Scaled& scaled) {
        return sole_producer<MatMul>(*scaled.data) && scaled.data->shape() == logits.shape();
    };
    if (const Scaled scaled = without_factors(logits); is_product(scaled)) return Scores{scaled};
    if (!applies(*logits.producer, Function::add)) return {};
    for (const int first : {0, 1})
        if (const Scaled scaled = without_factors(*logits.producer->inputs[first]); is_product(scaled))
            return Scores{scaled, logits.producer->inputs[1 - first]};
    return {};
}

void raise_attention(Compilation& compilation, Node& node) {
    const Node* softmax = softmax_behind(*node.inputs[0]);
    const std::int64_t rank = node.inputs[0]->rank();
    if (!softmax || rank < 2 || softmax->as<Softmax>()->axis != rank - 1) return;
    const std::optional<Scores> scores = match_scores(*softmax->inputs[0]);
    if (!scores) return;
    const Node& product = *scores->product.data->producer;
    Result& value = *node.inputs[1];
    const Integers heads = axis_range(0, rank - 2);
    for (const Result* operand : {product.inputs[0], product.inputs[1], &value})
        if (operand->rank() != rank || pick(operand->shape(), heads) != pick(node.inputs[0]->shape(), heads))
            return;

    Rewriter rewriter(compilation.graph, node);
    const Scaled query = heads_without_factors(rewriter, *product.inputs[0]);
    const Scaled transposed_key = heads_without_factors(rewriter, *product.inputs[1]);
    Integers transposition = axis_range(0, rank);
    std::swap(transposition[rank - 1], transposition[rank - 2]);
    std::vector<Result*> inputs{query.data, &rewriter.add(Permute{transposition}, {transposed_key.data}),
                                &value};
    if (scores->mask) inputs.push_back(scores->mask);
    Result& attention =
        rewriter.add(Attention{scores->product.factor * query.factor * transposed_key.factor}, inputs);
    attention.producer->absorb_name(*softmax);
    attention.producer->absorb_name(product);
    // The primitive itself gives zeros for a row that is masked whole.
    const bool is_guarded =
        node.inputs[0]->producer != softmax && !meets_half_tensor_cores(compilation, value);
    rewriter.finish(is_guarded ? with_guard(rewriter, attention, value) : attention);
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
