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

/// What is added to the scores, whose axes are [batch, heads, queries, keys].
std::optional<Operand> mask_of(Call& call, const Operand& query, const Dimension& keys) {
    constexpr float excluded = -std::numeric_limits<float>::infinity();
    auto mask = call.optional_input(3);
    if (mask) {
        if (mask->element() == ElementType::boolean)
            mask = mask->then(select, {query.scalar(0), query.scalar(excluded)});
        require(mask->rank() > 0, "the mask is a scalar");
        // A mask may stop short of the last keys, which excludes them.
        if (const Dimension covered = mask->shape().back(); covered != 1)
            mask = pad_or_crop(*mask, -1, 0, max(keys - covered, 0), excluded);
    }
    const Shape scores{query.shape()[2], keys};
    const auto exclude_from = [&](const Operand& first_key) {
        const Operand is_excluded = call.builder().coordinates(scores, 1).then(greater_equal, {first_key});
        mask = is_excluded.then(select, {query.scalar(excluded), mask ? *mask : query.scalar(0)});
    };
    if (call.flag("is_causal")) {
        const auto past = call.optional_input(4);
        exclude_from(call.builder().coordinates(scores, 0) +
                     call.builder().size((past ? past->shape()[2] : 0) + 1));
    }
    if (const auto lengths = call.optional_input(6)) exclude_from(along_axis(*lengths, 0, 4));
    return mask;
}

/// The scores at each stage that `qk_matmul_output_mode` can name. The last are the weights of the values.
std::vector<Operand> score_stages(const Operand& product, const std::optional<Operand>& mask, float cap) {
    const Operand masked = mask ? product + *mask : product;
    const Operand capped = cap > 0 ? (masked / cap).then(tanh) * cap : masked;
    return {product, masked, capped, capped.then(Softmax{})};
}

Results lower_attention(Call& call) {
    call.disregard({"softmax_precision"});  // The softmax is always taken in f32.
    const Operand query = split_heads(call, 0, "q_num_heads");
    const Operand key = after_past(call, 4, split_heads(call, 1, "kv_num_heads"));
    const Operand value = after_past(call, 5, split_heads(call, 2, "kv_num_heads"));
    const Shape& shape = query.shape();
    if (!shape[3].is_constant()) refuse("a symbolic head size is not supported");
    const float scale = call.number("scale", 1 / std::sqrt(static_cast<float>(shape[3].value())));
    const float cap = call.number("softcap", 0);
    const std::int64_t stage = resolve_axis(call.integer("qk_matmul_output_mode", 0), 4);
    const auto mask = mask_of(call, query, key.shape()[2]);

    std::vector<Operand> others{repeat_heads(key, shape[1]), repeat_heads(value, shape[1])};
    Results results;
    if (cap > 0 || call.wants_output(3)) {
        const auto stages = score_stages(query.then(MatMul{}, {transpose(others[0])}) * scale, mask, cap);
        results = {stages.back().then(MatMul{}, {others[1]}), key, value, stages[stage]};
    } else {
        if (mask) others.push_back(*mask);
        results = {query.then(Attention{scale}, others), key, value};
    }
    if (call.input(0).rank() == 3) results[0] = merge_axes(results[0].then(swap_heads_and_positions()), 2, 4);
    return results;
}

Results lower_rotary_embedding(Call& call) {
    const Operand heads = split_heads(call, 0, "num_heads");
    const Dimension& width = heads.shape()[3];
    const std::int64_t stated = call.integer("rotary_embedding_dim", 0);
    const Dimension half = floor_divide(stated == 0 ? width : stated, 2);
    const auto table = [&](std::size_t index) {
        const auto positions = call.optional_input(3);
        return unsqueeze(positions ? call.input(index).then(Gather{}, {*positions}) : call.input(index), 1);
    };
    const Operand cosine = table(1);
    const Operand sine = table(2);
    const bool is_interleaved = call.flag("interleaved");
    const Operand real = heads.slice(3, 0, half, is_interleaved ? 2 : 1);
    const Operand imaginary = heads.slice(3, is_interleaved ? 1 : half, half, is_interleaved ? 2 : 1);
    const std::int64_t pair_axis = is_interleaved ? 4 : 3;
    const Operand pairs = concatenate({unsqueeze(real * cosine - imaginary * sine, pair_axis),
                                       unsqueeze(real * sine + imaginary * cosine, pair_axis)},
                                      pair_axis);
    Operand result = merge_axes(pairs, 3, 5);
    if (half * 2 != width) result = concatenate({result, heads.slice(3, half * 2, width - half * 2)}, 3);
    return call.input(0).rank() == 3 ? merge_axes(result.then(swap_heads_and_positions()), 2, 4) : result;
}

}  // namespace

OperatorTable attention_operators() {
    return {
        {"Attention", lower_attention},
        {"RotaryEmbedding", lower_rotary_embedding},
    };
}

}  // namespace clarion::onnx
