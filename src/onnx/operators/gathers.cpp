// Operators that select elements by index.

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "onnx/operators.hpp"
#include "onnx/run_time_sizes.hpp"

#include <limits>

namespace clarion::onnx {
namespace {

using enum Function;

/// The index, if there is just one and it is known.
std::optional<Dimension> single_index(const Operand& indices) {
    if (!is_integer(indices.element()) || element_count(indices.shape()) != 1) return {};
    const auto value = indices.known();
    return value ? std::optional(std::get<Dimension>(value->items[0])) : std::nullopt;
}

Results lower_gather(Call& call) {
    const Operand data = call.input(0);
    const Operand indices = call.input(1);
    const std::int64_t axis = resolve_axis(call.integer("axis", 0), data.rank());
    const auto index = single_index(indices);
    if (!index || !index->is_constant()) return data.then(Gather{axis}, {indices});
    Shape shape = data.shape();
    const Operand row = data.slice(axis, index->value() < 0 ? shape[axis] + *index : *index, 1);
    shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
    return row.reshape(shape);
}

/// What an Expand repeats, at the rank of its result.
Operand before_expansion(const Operand& tensor) {
    const Builder::Step& step = step_of(tensor);
    if (!std::holds_alternative<Broadcast>(step.primitive)) return tensor;
    const Operand source = input_of(tensor);
    return source.reshape(joined(Shape(tensor.rank() - source.rank(), 1), source.shape()));
}

/// Each element has a position of its own, so those are most of what is read, and are kept short.
Operand gather_flat(const Operand& data, std::int64_t axis, const Operand& positions) {
    const Dimension& size = data.shape()[axis];
    if (!size.is_constant() || size.value() >= std::numeric_limits<std::int32_t>::max())
        return data.then(Gather{axis}, {positions});
    const Operand bounded = positions.then(
        Function::clamp, {positions.builder().size(-1 - size), positions.builder().size(size)});
    return data.then(Gather{axis}, {bounded.cast(ElementType::i32)});
}

/// PyTorch makes its users expand the indices. The outer axes along which they only repeat need no index.
Results lower_gather_elements(Call& call) {
    const Operand data = call.input(0);
    const Operand indices = call.input(1);
    require(indices.rank() == data.rank(), "the indices {} do not suit the data {}", indices.shape(),
            data.shape());
    const std::int64_t axis = resolve_axis(call.integer("axis", 0), data.rank());
    const Operand source = before_expansion(indices);
    const auto is_passed = [&](std::int64_t each) {
        return each != axis && source.shape()[each] == 1 && indices.shape()[each] == data.shape()[each];
    };
    std::int64_t first = 0, end = data.rank();
    while (is_passed(first)) ++first;
    while (is_passed(end - 1)) --end;
    Operand inner = source.reshape(axes_of(source.shape(), first, end));
    if (const Shape shape = axes_of(indices.shape(), first, end); shape != inner.shape())
        inner = inner.then(Broadcast{shape});
    const Shape sizes = axes_of(data.shape(), first, end);
    return gather_flat(merge_axes(data, first, end), first,
                       flat_position(coordinates_along(inner, axis - first, sizes), sizes));
}

Results lower_gather_nd(Call& call) {
    return gather_at(call.input(0),
                     listed_coordinates(call.input(1), call.input(0).shape(), call.integer("batch_dims", 0)));
}

Results lower_reverse_sequence(Call& call) {
    const Operand data = call.input(0);
    const std::int64_t time_axis = call.integer("time_axis", 0);
    const std::int64_t batch_axis = call.integer("batch_axis", 1);
    require((time_axis == 0 || time_axis == 1) && batch_axis == 1 - time_axis, "the axes must be 0 and 1");
    const Shape shape = axes_of(data.shape(), 0, 2);
    std::vector coordinates{call.builder().coordinates(shape, 0), call.builder().coordinates(shape, 1)};
    Operand& time = coordinates[time_axis];
    const Operand length = along_axis(call.input(1), batch_axis, 2);
    time = time.then(less, {length}).then(select, {length - time - 1, time});
    return gather_at(data, coordinates);
}

Results lower_one_hot(Call& call) {
    const Dimension classes = only(read_sizes(call.input(1).cast(ElementType::i64)));
    const Operand indices = resolve_indices(call.input(0), classes);
    const std::int64_t axis = resolve_axis(call.integer("axis", -1), indices.rank() + 1);
    Shape shape = indices.shape();
    shape.insert(shape.begin() + axis, 1);
    const Operand chosen = indices.reshape(shape);
    shape[axis] = classes;
    const Operand is_hot = chosen.then(equal, {call.builder().coordinates(shape, axis)});
    const Operand values = call.input(2).reshape({2});
    return is_hot.then(select, {values.slice(0, 1, 1), values.slice(0, 0, 1)});
}

}  // namespace

OperatorTable gather_operators() {
    return {
        {"Gather", lower_gather},  {"GatherElements", lower_gather_elements},   {"GatherND", lower_gather_nd},
        {"OneHot", lower_one_hot}, {"ReverseSequence", lower_reverse_sequence},
    };
}

}  // namespace clarion::onnx
