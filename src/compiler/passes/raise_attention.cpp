#include "compiler/passes/raise_attention.hpp"

#include "compiler/passes/half_tensor_cores.hpp"
#include "compiler/passes/match_scores.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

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

/// The type that an operand had before the model widened it, and then perhaps arranged its heads.
ElementType first_element_of(Result& operand) {
    const Node& node = *operand.producer;
    return node.is_view() ? first_element_of(*node.inputs[0]) : before_widening(operand).layout.element;
}

/// The operand in f32, or in that type.
Result& in_element(Rewriter& rewriter, Result& operand, ElementType element) {
    if (element == ElementType::f32 || operand.layout.element == element)
        return rewriter.cast(operand, element);
    const Node& node = *operand.producer;
    return node.is_view()
               ? rewriter.add(node.operation.primitive, {&in_element(rewriter, *node.inputs[0], element)})
               : before_widening(operand);
}

/// Sees through the conversions and the merging of heads that only this reader needs.
Result& weights_behind(Result& operand) {
    const Node& node = *operand.producer;
    const bool is_same = casts_floats(node) || (node.is<Reshape>() && keeps_rows(node));
    return is_same && operand.sole_user() ? weights_behind(*node.inputs[0]) : operand;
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

Shape heads_of(const Shape& scores) { return {scores.begin(), scores.end() - 2}; }

bool has_heads_of(const Result* operand, const Shape& scores) {
    return operand->rank() == std::ssize(scores) && heads_of(operand->shape()) == heads_of(scores);
}

/// The operand's matrices under the heads of `scores`.
Result* with_heads_of(Rewriter& rewriter, Result& operand, Shape scores) {
    std::copy(operand.shape().end() - 2, operand.shape().end(), scores.end() - 2);
    return &rewriter.reshape(operand, scores);
}

/// The shape of the scores under which all masks broadcast, where the model reshapes them in between.
std::optional<Shape> common_shape(const Scores& scores) {
    Shape common = scores.product.data->shape();
    for (const Scores::Masking& masking : scores.maskings)
        if (masking.node->output().rank() >= std::ssize(common)) common = masking.node->output().shape();
    for (const auto& [node, own] : scores.maskings)
        for (const Result* mask : node->inputs) {
            const Shape& shape = node->output().shape();
            const auto varying =
                std::ranges::find_if(mask->shape(), [](const Dimension& size) { return size != 1; });
            const std::ptrdiff_t axes = mask->shape().end() - varying;
            if (!has_heads_of(mask, shape) &&
                !std::equal(shape.end() - axes, shape.end(), common.end() - axes))
                return {};
        }
    return common;
}

/// Does to zeros what the model does to the scores.
Result* combine_masks(Rewriter& rewriter, const Scores& scores, const Shape& common) {
    Result* mask = nullptr;
    for (const auto& [node, own] : scores.maskings) {
        std::vector<Result*> inputs = node->inputs;
        for (std::size_t index = 0; index < inputs.size(); ++index)
            if (index != own && has_heads_of(inputs[index], node->output().shape()))
                inputs[index] = with_heads_of(rewriter, *inputs[index], common);
        if (!mask && applies(*node, Function::add)) {
            mask = inputs[1 - own];
            continue;
        }
        if (!mask && !applies(*node, Function::subtract) && !applies(*node, Function::select)) continue;
        inputs[own] = mask ? mask : &rewriter.scalar(0, node->output().layout.element);
        mask = &rewriter.add(node->operation.primitive, inputs);
    }
    return mask;
}

}  // namespace

void raise_attention(Compilation& compilation, Node& node) {
    const Result& unmerged = weights_behind(*node.inputs[0]);
    const Node* softmax = softmax_behind(unmerged);
    const Shape& weights = node.inputs[0]->shape();
    if (!softmax || softmax->as<Softmax>()->logarithmic || weights.size() < 2 ||
        softmax->as<Softmax>()->axis != unmerged.rank() - 1)
        return;
    Result& value = *node.inputs[1];
    const std::optional<Scores> scores =
        match_scores(*softmax->inputs[0], meets_half_tensor_cores(compilation, value));
    const std::optional<Shape> shape = scores ? common_shape(*scores) : std::nullopt;
    if (!scores || !shape) return;
    const Node& product = *scores->product.data->producer;
    if (product.output().rank() < 2 || !has_heads_of(&value, weights) ||
        !has_heads_of(product.inputs[0], product.output().shape()) ||
        !has_heads_of(product.inputs[1], product.output().shape()))
        return;

    Rewriter rewriter(compilation.graph, node);
    Scaled query = heads_without_factors(rewriter, *product.inputs[0]);
    if (scores->factors) query.data = &rewriter.apply(Function::multiply, {query.data, scores->factors});
    const Scaled transposed_key = heads_without_factors(rewriter, *product.inputs[1]);
    std::vector inputs{query.data, &rewriter.transpose(*transposed_key.data), &value};
    // Halves that the model widens stay halves, unless it does so for both products and they are to be in
    // f32.
    const bool takes_halves =
        is_read_as_halves(compilation, value) || is_read_as_halves(compilation, *product.inputs[0]);
    const ElementType first = first_element_of(value);
    const bool is_shared =
        std::ranges::all_of(inputs, [&](Result* operand) { return first_element_of(*operand) == first; });
    const ElementType element = takes_halves && is_shared ? first : ElementType::f32;
    for (Result*& operand : inputs)
        operand = with_heads_of(rewriter, in_element(rewriter, *operand, element), *shape);
    if (Result* const mask = combine_masks(rewriter, *scores, *shape))
        inputs.push_back(mask->layout.element == element ? mask : &rewriter.cast(*mask, ElementType::f32));
    Result& attention =
        rewriter.add(Attention{scores->product.factor * query.factor * transposed_key.factor}, inputs);
    attention.producer->absorb_name(*softmax);
    attention.producer->absorb_name(product);
    // The primitive itself gives zeros for a row that is masked whole.
    const bool is_guarded = unmerged.producer != softmax && !meets_half_tensor_cores(compilation, *inputs[2]);
    Result& heads = is_guarded ? with_guard(rewriter, attention, *inputs[2]) : attention;
    rewriter.finish(
        rewriter.reshape(rewriter.cast(heads, node.output().layout.element), node.output().shape()));
}

}  // namespace clarion
