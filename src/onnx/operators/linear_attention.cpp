// Attention whose memory is one matrix for each head. A loop updates it token by token, in f32.

#include "onnx/heads.hpp"
#include "onnx/operators.hpp"

namespace clarion::onnx {
namespace {

using enum Function;

enum Slot : std::size_t { queries, keys, values, past, decays, rates };

Operand loop_variable(const Operand& first) {
    return first.builder().add_several(LoopVariable{first.shape()}, {first})[0];
}

/// The rule's inputs for one token, each a row [batch, heads, 1, width].
struct Token {
    Operand key;
    Operand value;
    std::optional<Operand> decay;
    std::optional<Operand> rate;

    Operand update(Operand memory) const {
        if (decay) memory = memory * transpose(decay->then(exp));
        const Operand news = rate ? *rate * (value - matrix_product(key, memory)) : value;
        return memory + transpose(key) * news;
    }
};

Results lower_linear_attention(Call& call) {
    call.disregard({"chunk_size"});  // It is a hint.
    Builder& builder = call.builder();
    const auto [is_gated, is_delta] =
        call.choose<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                           {"gated", {true, false}},
                                                           {"delta", {false, true}},
                                                           {"linear", {false, false}}});
    const auto query_heads = call.get<std::int64_t>("q_num_heads");
    const auto key_heads = call.get<std::int64_t>("kv_num_heads");
    const std::int64_t stated_heads = call.integer("v_num_heads", 0);
    const std::int64_t heads = stated_heads == 0 ? key_heads : stated_heads;
    const auto heads_at = [&](Slot slot, std::int64_t count) {
        return split_heads(widened(call.input(slot)), count);
    };
    const Operand query = repeat_heads(heads_at(queries, query_heads), std::max(query_heads, heads));
    const Operand key = repeat_heads(heads_at(keys, key_heads), heads);
    const Operand value = heads_at(values, heads);
    const Dimension length = query.shape()[2];
    const Shape memory_shape{query.shape()[0], heads, key.shape()[3], value.shape()[3]};
    const auto zeros = [&](const Shape& shape) { return query.scalar(0).then(Broadcast{shape}); };

    const Operand step = loop_variable(builder.sizes({0}));
    const auto now = [&](const Operand& sequence) { return sequence.then(Gather{2}, {step}); };
    Token token{now(key), now(value)};
    if (is_gated) token.decay = now(heads_at(decays, heads));
    if (is_delta) token.rate = now(heads_at(rates, axes_of(call.input(rates).shape(), 2, 3)[0].value()));
    const auto earlier = call.optional_input(past);
    const Operand memory = loop_variable(earlier ? widened(*earlier) : zeros(memory_shape));
    const Operand updated = token.update(memory);

    std::vector pairs{loop_variable(builder.size(is_less(0, length)).cast(ElementType::boolean)),
                      (step + 1).then(less, {builder.size(length)}).reshape({}),
                      step,
                      step + 1,
                      memory,
                      updated};
    const auto collect = [&](const Operand& row) {
        Shape shape = row.shape();
        shape[2] = length;
        pairs.push_back(loop_variable(zeros(shape)));
        pairs.push_back(pairs.back().then(Scatter{2}, {step, row}));
    };
    collect(matrix_product(now(query), repeat_heads(updated, query.shape()[1])));
    if (call.wants_output(2)) collect(unsqueeze(updated, 2));
    const std::vector<Operand> last = builder.add_several(Loop{}, pairs);

    const ElementType element = call.input(queries).element();
    const ElementType stored = earlier ? earlier->element() : element;
    Results results{(merge_heads(last[3]) * scale_for(query, call.number("scale", 0))).cast(element),
                    last[2].cast(stored)};
    if (call.wants_output(2)) results.push_back(last[4].then(Permute{{0, 2, 1, 3, 4}}).cast(stored));
    return results;
}

}  // namespace

OperatorTable linear_attention_operators() { return {{"LinearAttention", lower_linear_attention}}; }

}  // namespace clarion::onnx
