#include "core/shape.hpp"
#include "onnx/operators.hpp"

#include <cmath>
#include <limits>

namespace clarion::onnx {
namespace {

using enum Function;

/// Between [batch, positions, heads, width] and [batch, heads, positions, width].
Permute swap_heads_and_positions() { return {{0, 2, 1, 3}}; }

/// Gives [batch, heads, positions, width], from that or from [batch, positions, heads * width].
Operand split_heads(Call& call, std::size_t index, const std::string& attribute) {
    const Operand input = call.input(index);
    const Shape& shape = input.shape();
    if (input.rank() == 4) {
        call.disregard({attribute});
        return input;
    }
    require(input.rank() == 3, "the input {} has neither 3 nor 4 axes", shape);
    const auto heads = call.get<std::int64_t>(attribute);
    return input.reshape({shape[0], shape[1], heads, floor_divide(shape[2], heads)})
        .then(swap_heads_and_positions());
}

Operand after_past(Call& call, std::size_t index, const Operand& present) {
    const auto past = call.optional_input(index);
    return past ? past->then(Concat{2}, {present}) : present;
}

/// In grouped-query attention, each head of the keys and values serves several neighbouring query heads.
Operand repeat_heads(const Operand& input, const Dimension& heads) {
    const Shape& shape = input.shape();
    if (shape[1] == heads) return input;
    return input.reshape({shape[0], shape[1], 1, shape[2], shape[3]})
        .then(Broadcast{{floor_divide(heads, shape[1]), 1, 1}})
        .reshape({shape[0], heads, shape[2], shape[3]});
}

/// What is added to the scores, whose last axes are [queries, keys].
std::optional<Operand> mask_of(Call& call, const Operand& query, const Dimension& keys) {
    constexpr float excluded = -std::numeric_limits<float>::infinity();
    auto mask = call.optional_input(3);
    if (mask) {
        if (mask->element() == ElementType::boolean)
            mask = mask->then(select, {query.scalar(0), query.scalar(excluded)});
        require(mask->rank() > 0, "the mask is a scalar");
        // A mask may stop short of the last keys, which excludes them.
        const Dimension& covered = mask->shape().back();
        if (covered != keys && covered != 1) {
            Shape missing(mask->rank(), 0);
            missing.back() = keys - covered;
            mask = mask->then(Pad{.pads_end = missing, .value = excluded});
        }
    }
    if (!call.flag("is_causal")) return mask;
    const Shape scores{query.shape()[2], keys};
    const Operand is_later =
        call.builder().coordinates(scores, 1).then(greater, {call.builder().coordinates(scores, 0)});
    return is_later.then(select, {query.scalar(excluded), mask ? *mask : query.scalar(0)});
}

Results lower_attention(Call& call) {
    call.support_only("softcap", 0.0F);
    call.disregard({"qk_matmul_output_mode"});  // It describes the fourth output, which is refused.
    if (const ElementType sums = element_type(call.integer("softmax_precision", 1)); sums != ElementType::f32)
        refuse("a softmax_precision of {} is not supported", sums);
    // Releases of ONNX disagree on where the diagonal lies then.
    if (call.flag("is_causal") && call.optional_input(4)) refuse("is_causal with past keys is not supported");

    const Operand query = split_heads(call, 0, "q_num_heads");
    const Operand key = after_past(call, 4, split_heads(call, 1, "kv_num_heads"));
    const Operand value = after_past(call, 5, split_heads(call, 2, "kv_num_heads"));
    const Shape& shape = query.shape();
    if (!shape[3].is_constant()) refuse("a symbolic head size is not supported");
    const float scale = call.number("scale", 1 / std::sqrt(static_cast<float>(shape[3].value())));

    std::vector<Operand> others{repeat_heads(key, shape[1]), repeat_heads(value, shape[1])};
    if (const auto mask = mask_of(call, query, key.shape()[2])) others.push_back(*mask);
    Operand result = query.then(Attention{scale}, others);
    if (call.input(0).rank() == 3)
        result = result.then(swap_heads_and_positions())
                     .reshape({shape[0], shape[2], shape[1] * value.shape()[3]});
    return {result, key, value};
}

}  // namespace

OperatorTable attention_operators() { return {{"Attention", lower_attention}}; }

}  // namespace clarion::onnx
