#include "onnx/heads.hpp"
#include "onnx/operators.hpp"

namespace clarion::onnx {
namespace {

using enum Function;

/// An input has its heads apart already, or an attribute says how many it holds.
Operand heads_of(Call& call, std::size_t index, const std::string& attribute) {
    const Operand input = call.input(index);
    if (input.rank() != 4) return split_heads(input, call.get<std::int64_t>(attribute));
    call.disregard({attribute});
    return input;
}

Operand shaped_like_input(Call& call, const Operand& heads) {
    return call.input(0).rank() == 3 ? merge_heads(heads) : heads;
}

void add_given_mask(DotProductAttention& attention, Operand mask) {
    constexpr float excluded = DotProductAttention::excluded;
    const Operand& query = attention.query;
    if (mask.element() == ElementType::boolean)
        mask = mask.then(select, {query.scalar(0), query.scalar(excluded)});
    require(mask.rank() > 0, "the mask is a scalar");
    // A mask may stop short of the last keys, which excludes them.
    if (const Dimension covered = mask.shape().back(); covered != 1)
        mask = pad_or_crop(mask, -1, 0, max(attention.key.shape()[2] - covered, 0), excluded);
    attention.add(mask.cast(query.element()));
}

/// Excludes what lies beyond a sequence's length, and too far before or after each query.
void exclude_by_position(Call& call, DotProductAttention& attention) {
    Builder& builder = call.builder();
    const auto past = call.optional_input(4);
    Operand first_query = builder.size(past ? past->shape()[2] : 0);
    if (const auto given = call.optional_input(6)) {
        const Operand lengths = along_axis(*given, 0, 4);
        attention.exclude(attention.key_places().then(greater_equal, {lengths}));
        if (!past) first_query = lengths - builder.size(attention.query.shape()[2]);
    }
    const auto exclude = [&](Function comparison, std::int64_t offset) {
        const Operand bound = attention.query_places() + (first_query + builder.size(offset));
        attention.exclude(attention.key_places().then(comparison, {bound}));
    };
    const std::int64_t left = call.integer("left_window_size", -1);
    const std::int64_t right = call.integer("right_window_size", -1);
    const bool is_causal = call.flag("is_causal");
    if (left >= 0) exclude(less, -left);
    if (is_causal || right >= 0) exclude(greater, is_causal ? 0 : right);
}

Results lower_attention(Call& call) {
    call.disregard({"softmax_precision"});  // The softmax is taken in f32 at least.
    DotProductAttention attention{.query = heads_of(call, 0, "q_num_heads"),
                                  .key = after(call.optional_input(4), heads_of(call, 1, "kv_num_heads")),
                                  .value = after(call.optional_input(5), heads_of(call, 2, "kv_num_heads")),
                                  .scale = call.number("scale", 0),
                                  .cap = call.number("softcap", 0)};
    if (const auto mask = call.optional_input(3)) add_given_mask(attention, *mask);
    exclude_by_position(call, attention);
    const std::int64_t stage = resolve_axis(call.integer("qk_matmul_output_mode", 0), 4);
    Results results{shaped_like_input(call, attention.result()), attention.key, attention.value};
    if (call.wants_output(3)) results.push_back(attention.stages()[stage]);
    return results;
}

Results lower_rotary_embedding(Call& call) {
    const Operand heads = heads_of(call, 0, "num_heads");
    const std::int64_t stated = call.integer("rotary_embedding_dim", 0);
    const Dimension pairs = floor_divide(stated == 0 ? heads.shape()[3] : stated, 2);
    const auto table = [&](std::size_t index) {
        const auto positions = call.optional_input(3);
        const Operand rows = positions ? call.input(index).then(Gather{}, {*positions}) : call.input(index);
        return unsqueeze(rows, 1).slice(-1, 0, pairs);
    };
    return shaped_like_input(call, rotate(heads, table(1), table(2), call.flag("interleaved")));
}

}  // namespace

OperatorTable attention_operators() {
    return {
        {"Attention", lower_attention},
        {"RotaryEmbedding", lower_rotary_embedding},
    };
}

}  // namespace clarion::onnx
