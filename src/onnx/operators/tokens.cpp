// Operators on sequences of tokens that ONNX lacks.

#include "onnx/operators.hpp"

#include <cmath>

namespace clarion::onnx {
namespace {

using enum Function;

Operand filled(const Operand& like, double value, const Shape& shape) {
    return like.scalar(value).then(Broadcast{shape});
}

Results lower_embedding_bag(Call& call) {
    const Operand indices = call.input(1);
    const Operand offsets = call.input(2).cast(ElementType::i64);
    require(call.input(0).rank() == 2 && indices.rank() == 1 && offsets.rank() == 1,
            "it takes a matrix and two vectors, not {}, {} and {}", call.input(0).shape(), indices.shape(),
            offsets.shape());
    const Scatter adding{0, ScatterMode::add};
    const Operand starts =
        filled(offsets, 0, indices.shape()).then(adding, {offsets, filled(offsets, 1, offsets.shape())});
    const Operand bags = unsqueeze(starts.then(Cumulate{}) - 1, 1);
    Operand rows = call.input(0).then(Gather{}, {indices});
    if (const auto weights = call.optional_input(3)) rows = rows * unsqueeze(*weights, 1);

    const Shape shape{offsets.shape()[0], rows.shape()[1]};
    const Operand sizes = filled(rows, 0, {shape[0], 1}).then(adding, {bags, filled(rows, 1, bags.shape())});
    const auto mode = call.choose<Reduction>(
        "mode", {{"sum", Reduction::sum}, {"mean", Reduction::mean}, {"max", Reduction::max}});
    if (mode == Reduction::max)
        return sizes.cast(ElementType::boolean)
            .then(select, {filled(rows, -INFINITY, shape).then(Scatter{0, ScatterMode::max}, {bags, rows}),
                           rows.scalar(0)});
    const Operand sums = filled(rows, 0, shape).then(adding, {bags, rows});
    return mode == Reduction::sum ? sums : sums / sizes.then(maximum, {sizes.scalar(1)});
}

Results lower_gather_tree(Call& call) {
    Builder& builder = call.builder();
    const Operand tokens = call.input(0);
    require(tokens.rank() == 3, "the tokens {} do not have 3 axes", tokens.shape());
    const Shape& shape = tokens.shape();
    const Operand step = builder.coordinates(shape, 0);
    const Operand length =
        along_axis(call.input(2), 1, 3).cast(ElementType::i64).then(minimum, {builder.size(shape[0])});
    const Operand own_beam = builder.coordinates(shape, 2);
    const auto later = [&](const Operand& maps, std::int64_t distance) {
        return (step + distance)
            .then(less, {length})
            .then(select, {maps.then(Gather{}, {builder.add(Range{distance, shape[0]})}), own_beam});
    };
    // Each step maps a beam to its ancestor. Composing maps over doubling distances reaches the last step.
    Operand beams = later(call.input(1).cast(ElementType::i64), 1);
    for (std::int64_t distance = 1; distance < shape[0].value(); distance *= 2)
        beams = take_along(beams, later(beams, distance), 2);

    const Operand paths = take_along(tokens, beams, 2);
    const Operand end = tokens.scalar(static_cast<double>(call.get<std::int64_t>("end_token")));
    const Operand has_ended = paths.then(equal, {end}).then(Cumulate{Reduction::max});
    return has_ended.then(logical_or, {step.then(greater_equal, {length})}).then(select, {end, paths});
}

Results lower_ctc_greedy_decode(Call& call) {
    Builder& builder = call.builder();
    const Operand scores = call.input(0);
    require(scores.rank() == 3, "the scores {} do not have 3 axes", scores.shape());
    const Operand labels = item_at(scores.then(TopIndices{}), 2, 0);
    const Dimension& steps = labels.shape()[1];
    const Operand blank = resolve_indices(builder.size(call.integer("blank", -1)), scores.shape()[2]);
    Operand is_dropped = labels.then(equal, {blank});
    if (call.flag("merge_repeated", true))
        is_dropped = is_dropped.then(
            logical_or, {labels.then(equal, {pad_or_crop(labels, 1, 1, 0, -1).slice(1, 0, steps)})});
    if (const auto lengths = call.optional_input(1))
        is_dropped = is_dropped.then(
            logical_or, {builder.coordinates(labels.shape(), 1)
                             .then(greater_equal, {along_axis(*lengths, 0, 2).cast(ElementType::i64)})});

    const Operand ones = is_dropped.then(logical_not).cast(ElementType::i64);
    // The scatter skips a place that is out of range.
    const Operand places =
        is_dropped.then(select, {builder.size(steps), ones.then(Cumulate{.axis = 1, .exclusive = true})});
    return {filled(labels, -1, labels.shape()).then(Scatter{1}, {places, labels}),
            ones.then(Reduce{Reduction::sum, {1}, false})};
}

}  // namespace

OperatorTable token_operators() {
    return {
        {"clarion.CtcGreedyDecode", lower_ctc_greedy_decode},
        {"clarion.EmbeddingBag", lower_embedding_bag},
        {"clarion.GatherTree", lower_gather_tree},
    };
}

}  // namespace clarion::onnx
