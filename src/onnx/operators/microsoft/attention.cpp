// Attention in encoders and decoders, and the position signals that go with it.

#include "onnx/heads.hpp"
#include "onnx/operators/microsoft/microsoft.hpp"

#include <cmath>

namespace clarion::onnx::microsoft {
namespace {

using enum Function;

/// Which keys are padding, from a list of each sequence's end that may go on with each one's start.
Operand is_outside(const DotProductAttention& attention, const Operand& bounds) {
    Builder& builder = bounds.builder();
    const Dimension& batch = attention.query.shape()[0];
    const Dimension& count = bounds.shape()[0];
    const auto column = [&](const Dimension& first) {
        return bounds.then(Gather{}, {builder.add(Range{first, batch})})
            .cast(ElementType::i64)
            .reshape({batch, 1, 1, 1});
    };
    const Operand is_late = attention.key_places().then(greater_equal, {column(0)});
    if (count == batch) return is_late;
    const Operand has_starts = builder.size(count).then(equal, {builder.size(batch * 2)});
    return is_late.then(logical_or,
                        {has_starts.then(logical_and, {attention.key_places().then(less, {column(batch)})})});
}

/// Which keys are padding, from bounds, or from flags for [batch, keys] or [batch, queries, keys].
Operand is_padding(const DotProductAttention& attention, const Operand& mask) {
    if (mask.rank() == 1) return is_outside(attention, mask);
    if (mask.rank() != 2 && mask.rank() != 3) refuse("a mask of {} axes is not supported", mask.rank());
    const Operand flags = unsqueeze(mask.then(less_equal, {mask.scalar(0)}), 1);
    return mask.rank() == 2 ? unsqueeze(flags, 1) : flags;
}

/// Padding only lowers a score, so a sequence that is all padding still attends to something.
void add_masks(Call& call, DotProductAttention& attention, const std::optional<Operand>& padding,
               const std::optional<Operand>& bias, const Dimension& past_length) {
    const float penalty = call.number("mask_filter_value", -10000);
    const Operand& query = attention.query;
    if (padding)
        attention.add(is_padding(attention, *padding).then(select, {query.scalar(penalty), query.scalar(0)}));
    if (bias) attention.add(*bias);
    if (call.flag("unidirectional") && query.shape()[2] != 1)
        attention.exclude(attention.key_places().then(
            greater, {attention.query_places() + call.builder().size(past_length)}));
}

Results lower_attention(Call& call) {
    const Operand projections = plus_input(call, 2, matrix_product(call.input(0), call.input(1)));
    return attend_to_projections(call, projections, call.optional_input(3), call.optional_input(4),
                                 call.optional_input(5));
}

/// The queries, keys and values as heads, from any of the ways to pack them.
DotProductAttention unpack_heads(Call& call) {
    const auto heads = call.get<std::int64_t>("num_heads");
    const auto bias = call.optional_input(3);
    Dimension biased = 0;
    const auto projection = [&](std::size_t index) {
        // [batch, positions, heads, 2 or 3, width] holds this one and those after it.
        const std::size_t holder = call.input(0).rank() == 5                 ? 0
                                   : index == 2 && call.input(1).rank() == 5 ? 1
                                                                             : index;
        Operand input = call.input(holder);
        if (input.rank() == 4) return input;  // Cross attention's cache, which has its bias already.
        if (input.rank() == 5)
            input = merge_axes(item_at(input, 3, static_cast<std::int64_t>(index - holder)), 2, 4);
        const Dimension width = axes_of(input.shape(), 2, 3)[0];
        biased = biased + width;
        return split_heads(bias ? input + bias->slice(0, biased - width, width) : input, heads);
    };
    return {projection(0), projection(1), projection(2), call.number("scale", 0)};
}

Results lower_multi_head_attention(Call& call) {
    DotProductAttention attention = unpack_heads(call);
    const Dimension new_keys = attention.key.shape()[2];
    attention.key = after(call.optional_input(6), attention.key);
    attention.value = after(call.optional_input(7), attention.value);
    add_masks(call, attention, call.optional_input(4), call.optional_input(5),
              attention.key.shape()[2] - new_keys);
    return {merge_heads(attention.result()), attention.key, attention.value};
}

/// The positions [batch or 1, length], which may be given as only the first.
Operand all_positions(const Operand& given, const Dimension& length) {
    const Operand positions = given.cast(ElementType::i64);
    if (positions.rank() == 2) return positions;
    return positions.reshape({1, 1}) + given.builder().coordinates({length}, 0);
}

/// The tables are the inputs `first_table` and the next.
Operand rotate_by_tables(Call& call, const Operand& heads, std::size_t first_table, const Operand& positions,
                         bool is_interleaved) {
    const auto rows = [&](std::size_t index) {
        return unsqueeze(call.input(index).then(Gather{}, {positions}), 1);
    };
    return rotate(heads, rows(first_table), rows(first_table + 1), is_interleaved);
}

Results lower_rotary_embedding(Call& call) {
    call.support_only<float>("scale", 1);
    call.support_only<std::int64_t>("is_packed_batching", 0);
    const Operand input = call.input(0);
    const Dimension pairs = axes_of(call.input(2).shape(), 1, 2)[0];
    const std::int64_t turned = call.integer("rotary_embedding_dim", 0);
    require(turned == 0 || pairs * 2 == turned, "the tables do not have {} / 2 columns", turned);
    std::int64_t count = call.integer("num_heads", 0);
    if (count == 0 && input.rank() == 3) count = floor_divide(input.shape()[2], pairs * 2).value();
    const Operand heads = input.rank() == 4 ? input : split_heads(input, count);
    const Operand result = rotate_by_tables(call, heads, 2, all_positions(call.input(1), heads.shape()[2]),
                                            call.flag("interleaved"));
    return input.rank() == 4 ? result : merge_heads(result);
}

DotProductAttention grouped_heads(Call& call) {
    const auto queries = call.get<std::int64_t>("num_heads");
    const auto keys = call.get<std::int64_t>("kv_num_heads");
    require(queries > 0 && keys > 0, "the numbers of heads must be positive");
    if (call.optional_input(1))
        return {split_heads(call.input(0), queries), split_heads(call.input(1), keys),
                split_heads(call.input(2), keys)};
    const Operand all = split_heads(call.input(0), queries + 2 * keys);
    return {all.slice(1, 0, queries), all.slice(1, queries, keys), all.slice(1, queries + keys, keys)};
}

/// The new tokens' heads before their rotation, and how they are scored.
DotProductAttention grouped_attention(Call& call) {
    DotProductAttention attention = grouped_heads(call);
    const RmsNormalize normalize{call.number("qk_norm_epsilon", 1e-6F)};
    if (const auto weights = call.optional_input(14))
        attention.query = attention.query.then(normalize) * *weights;
    if (const auto weights = call.optional_input(15))
        attention.key = attention.key.then(normalize) * *weights;
    attention.scale = call.number("scale", 0);
    attention.cap = call.number("softcap", 0);
    return attention;
}

/// A cache of `capacity` positions: the past, the new heads at `places` [batch, positions], and then zeros.
Operand updated_cache(const std::optional<Operand>& past, const Operand& heads, const Operand& places,
                      const Dimension& capacity) {
    if (!past) return pad_or_crop(heads, 2, 0, capacity - heads.shape()[2]);
    require(past->rank() == 4, "the cache {} does not have 4 axes", past->shape());
    // Builders leave the width of the past symbolic.
    const Shape shape{heads.shape()[0], heads.shape()[1], past->shape()[2], heads.shape()[3]};
    const Operand cache = pad_or_crop(past->reshape(shape), 2, 0, capacity - shape[2]);
    const Operand targets = unsqueeze(unsqueeze(places, 1), 3);
    const Operand is_kept =
        heads.builder().coordinates(cache.shape(), 2).then(less, {targets.slice(2, 0, 1)});
    return is_kept.then(select, {cache, cache.scalar(0)}).then(Scatter{2}, {targets, heads});
}

/// A sink is one more key, whose score is given and whose value is zero.
void add_sink(DotProductAttention& attention, const Operand& scores) {
    const Operand is_sink = attention.key.builder().size(attention.key.shape()[2]);
    attention.key = pad_or_crop(attention.key, 2, 0, 1);
    attention.value = pad_or_crop(attention.value, 2, 0, 1);
    attention.mask = attention.key_places()
                         .then(equal, {is_sink})
                         .then(select, {along_axis(scores, 1, 4), pad_or_crop(*attention.mask, -1, 0, 1)});
}

Results lower_group_query_attention(Call& call) {
    Builder& builder = call.builder();
    for (const char* name : {"k_quant_type", "v_quant_type"}) call.support_only<std::string>(name, "NONE");
    call.support_only<std::int64_t>("qk_output", 0);
    call.support_only<std::int64_t>("causal", 1);
    call.support_only<std::int64_t>("sliding_window_cache", 0);
    DotProductAttention attention = grouped_attention(call);
    const Dimension batch = attention.query.shape()[0];
    const Dimension length = attention.query.shape()[2];

    // Each sequence's new tokens are its last. In a first prompt they start at 0, and padding may follow
    // them.
    const Operand ends = call.input(5).cast(ElementType::i64).reshape({batch, 1}) + 1;
    const Operand places = (ends - builder.size(length)).then(relu) + builder.coordinates({length}, 0);
    const bool is_interleaved = call.flag("rotary_interleaved");
    const auto positions = call.optional_input(9);
    const std::int64_t window = call.integer("local_window_size", -1);
    CachedAttention cached{
        .primitive = {static_cast<float>(scale_for(attention.query, attention.scale)), attention.cap,
                      std::max<std::int64_t>(window, 0), is_interleaved},
        .heads = {attention.query.value(), attention.key.value(), attention.value.value()}};
    if (call.flag("do_rotary")) cached.angles = {call.input(7).value(), call.input(8).value()};
    if (call.flag("do_rotary"))
        for (Operand* heads : {&attention.query, &attention.key})
            *heads = rotate_by_tables(call, *heads, 7, positions ? all_positions(*positions, length) : places,
                                      is_interleaved);
    call.optional_input(7);
    call.optional_input(8);

    const auto past = call.optional_input(3);
    const Dimension capacity = max(only(call.sizes(6)), past ? axes_of(past->shape(), 2, 3)[0] : 0);
    const Operand keys = attention.key = updated_cache(past, attention.key, places, capacity);
    const Operand values = attention.value =
        updated_cache(call.optional_input(4), attention.value, places, capacity);

    if (const auto bias = call.optional_input(10))
        attention.add(pad_or_crop(*bias, -1, 0, capacity - axes_of(bias->shape(), 3, 4)[0]));
    const Operand own = places.reshape({batch, 1, length, 1});
    attention.exclude(attention.key_places().then(greater, {own}));
    if (window >= 0) attention.exclude(attention.key_places().then(less_equal, {own - builder.size(window)}));
    const bool is_smooth = call.integer("smooth_softmax", 0) == 1;
    const auto sinks = call.optional_input(11);
    if (sinks || is_smooth) add_sink(attention, sinks ? *sinks : keys.scalar(0));
    const Operand result = attention.result();
    cached.result = result.value();
    if (past && !sinks && !is_smooth && !call.optional_input(10)) builder.cached_attentions.push_back(cached);
    return {merge_heads(result), keys, values};
}

/// T5's bias: near distances have a bucket each, and farther ones share buckets on a logarithmic scale.
Results lower_relative_position_bias(Call& call) {
    const Operand table = call.input(0);
    require(table.rank() == 2, "the table {} does not have 2 axes", table.shape());
    const Shape scores{only(call.sizes(1)), only(call.sizes(2))};
    const bool is_bidirectional = call.flag("is_bidirectional");
    const std::int64_t buckets = table.shape()[0].value() / (is_bidirectional ? 2 : 1);
    const std::int64_t exact = buckets / 2;
    const auto farthest = call.get<std::int64_t>("max_distance");
    require(exact > 0 && farthest > exact, "{} buckets do not suit a max_distance of {}", buckets, farthest);

    const Operand ahead = call.builder().coordinates(scores, 1) - call.builder().coordinates(scores, 0);
    const Operand distance = is_bidirectional ? ahead.then(abs) : (-ahead).then(relu);
    // Counting the buckets' first distances needs no logarithm on the device, whose rounding would move them.
    Shape starts;
    for (std::int64_t bucket = 1; bucket < buckets; ++bucket) {
        constexpr double slack = 1e-9;
        const double progress = static_cast<double>(bucket - exact) / static_cast<double>(buckets - exact);
        const double start = exact * std::pow(static_cast<double>(farthest) / exact, progress);
        starts.emplace_back(bucket <= exact ? bucket : std::llround(std::ceil(start - slack)));
    }
    Operand bucket = unsqueeze(distance, 2)
                         .then(greater_equal, {call.builder().sizes(starts)})
                         .cast(ElementType::i64)
                         .then(Reduce{Reduction::sum, {2}, false});
    if (is_bidirectional) bucket = bucket + ahead.then(relu).then(sign) * call.builder().size(buckets);
    return unsqueeze(transpose(table).then(Gather{1}, {bucket}), 0);
}

}  // namespace

Results attend_to_projections(Call& call, const Operand& projections, const std::optional<Operand>& mask,
                              const std::optional<Operand>& past, const std::optional<Operand>& bias) {
    call.support_only<std::int64_t>("do_rotary", 0);
    call.support_only<std::int64_t>("past_present_share_buffer", 0);
    call.disregard({"rotary_embedding_dim"});
    const Dimension total = axes_of(projections.shape(), 2, 3)[0];
    Shape widths(3, floor_divide(total, 3));
    if (const auto stated = call.find<Integers>("qkv_hidden_sizes"))
        widths.assign(stated->begin(), stated->end());
    require(widths.size() == 3 && widths[0] + widths[1] + widths[2] == total,
            "{} features cannot be split into {}", total, widths);
    const auto heads = [&](const Dimension& start, const Dimension& width) {
        return split_heads(projections.slice(2, start, width), call.get<std::int64_t>("num_heads"));
    };
    const auto earlier = [&](std::int64_t index) {
        return past ? std::optional(item_at(*past, 0, index)) : std::nullopt;
    };
    DotProductAttention attention{heads(0, widths[0]), after(earlier(0), heads(widths[0], widths[1])),
                                  after(earlier(1), heads(widths[0] + widths[1], widths[2])),
                                  call.number("scale", 0)};
    add_masks(call, attention, mask, bias, past ? past->shape()[3] : 0);
    Results results = merge_heads(attention.result());
    if (call.wants_output(1)) results.push_back(stack({attention.key, attention.value}, 0));
    return results;
}

OperatorTable attention_operators() {
    return {
        {"Attention", lower_attention},
        {"GroupQueryAttention", lower_group_query_attention},
        {"MultiHeadAttention", lower_multi_head_attention},
        {"RelativePositionBias", lower_relative_position_bias},
        {"RotaryEmbedding", lower_rotary_embedding},
    };
}

}  // namespace clarion::onnx::microsoft
