// Operators whose number of results depends on the data.

#include "core/utility.hpp"
#include "onnx/operators.hpp"
#include "onnx/run_time_sizes.hpp"

namespace clarion::onnx {
namespace {

using enum Function;

Operand flattened(const Operand& tensor) { return merge_axes(tensor, 0, tensor.rank()); }

Results lower_non_zero(Call& call) {
    const Operand input = call.input(0);
    const Operand positions = positions_of(input);
    if (input.rank() == 0) return positions.then(Broadcast{{0, 1}});
    return stack(coordinates_of(positions, input.shape()), 0);
}

Results lower_compress(Call& call) {
    const auto axis = call.find<std::int64_t>("axis");
    const Operand data = axis ? call.input(0) : flattened(call.input(0));
    const Operand flags = flattened(call.input(1));
    const Dimension& length = data.shape()[resolve_axis(axis.value_or(0), data.rank())];
    return data.then(Gather{axis.value_or(0)},
                     {positions_of(flags.slice(0, 0, min(flags.shape()[0], length)))});
}

Operand pick(const Operand& items, const Operand& indices) { return items.then(Gather{}, {indices}); }

Operand ascending_order(const Operand& vector) {
    return vector.then(TopIndices{0, vector.shape()[0], false});
}

/// Sorts by the last column first, since each sort keeps the order of equal elements.
Operand lexical_order(const Operand& rows) {
    constexpr std::int64_t most_columns = 64;
    const std::int64_t columns = rows.shape()[1].value();
    if (columns > most_columns) refuse("slices of more than {} elements are not supported", most_columns);
    Operand order = rows.builder().coordinates({rows.shape()[0]}, 0);
    for (std::int64_t column = columns - 1; column >= 0; --column)
        order = pick(order, ascending_order(pick(item_at(rows, 1, column), order)));
    return order;
}

Results lower_unique(Call& call) {
    const auto stated = call.find<std::int64_t>("axis");
    const Operand data = stated ? call.input(0) : flattened(call.input(0));
    const std::int64_t axis = resolve_axis(stated.value_or(0), data.rank());
    Integers axes = other_axes({axis}, data.rank());
    axes.insert(axes.begin(), axis);
    const Operand rows = merge_axes(data.then(Permute{axes}), 1, data.rank());
    const Operand order = lexical_order(rows);

    const Operand place = call.builder().coordinates(order.shape(), 0);
    const Operand repeats = pick(rows, order)
                                .then(equal, {pick(rows, pick(order, place - 1))})
                                .then(Reduce{Reduction::min, {1}, false});
    const Operand is_first =
        repeats.then(logical_not).then(logical_or, {place.then(equal, {place.scalar(0)})});
    Operand firsts = pick(order, positions_of(is_first));
    Operand groups = place.then(Scatter{}, {order, is_first.cast(ElementType::i64).then(Cumulate{}) - 1});
    if (!call.flag("sorted", true)) {
        const Operand by_appearance = ascending_order(firsts);
        firsts = pick(firsts, by_appearance);
        groups = pick(ascending_order(by_appearance), groups);
    }
    const Operand counts =
        (firsts * 0)
            .then(Scatter{0, ScatterMode::add}, {groups, place.scalar(1).then(Broadcast{groups.shape()})});
    return {data.then(Gather{axis}, {firsts}), firsts, groups, counts};
}

}  // namespace

OperatorTable selection_operators() {
    return {
        {"Compress", lower_compress},
        {"NonZero", lower_non_zero},
        {"Unique", lower_unique},
    };
}

}  // namespace clarion::onnx
