// Operators that select elements by index.

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "onnx/operators.hpp"

#include <cmath>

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

/// Counts negative indices from the end.
Operand resolve_indices(Call& call, const Operand& indices, const Dimension& size) {
    const Operand wide = indices.cast(ElementType::i64);
    return wide.then(less, {wide.scalar(0)}).then(select, {wide + call.builder().size(size), wide});
}

/// Indexes the leading axes of `data`, each by one of `coordinates`, which broadcast against each other.
Operand gather_at(Call& call, const Operand& data, const std::vector<Operand>& coordinates) {
    const Shape& shape = data.shape();
    Operand position = coordinates[0];
    for (std::size_t axis = 1; axis < coordinates.size(); ++axis)
        position = position * call.builder().size(shape[axis]) + coordinates[axis];
    const auto rest = shape.begin() + std::ssize(coordinates);
    Shape flat(rest, shape.end());
    flat.insert(flat.begin(), element_count({shape.begin(), rest}));
    return data.reshape(flat).then(Gather{0}, {position});
}

Results lower_gather_elements(Call& call) {
    const Operand data = call.input(0);
    const Operand indices = call.input(1);
    require(indices.rank() == data.rank(), "the indices {} do not suit the data {}", indices.shape(),
            data.shape());
    const std::int64_t indexed = resolve_axis(call.integer("axis", 0), data.rank());
    std::vector<Operand> coordinates;
    for (const std::int64_t axis : axis_range(0, data.rank()))
        coordinates.push_back(axis == indexed ? resolve_indices(call, indices, data.shape()[axis])
                                              : call.builder().coordinates(indices.shape(), axis));
    return gather_at(call, data, coordinates);
}

Results lower_gather_nd(Call& call) {
    const Operand data = call.input(0);
    const Operand indices = call.input(1);
    const std::int64_t batch_axes = call.integer("batch_dims", 0);
    require(batch_axes >= 0 && batch_axes < indices.rank(), "batch_dims is {}", batch_axes);
    Shape places = indices.shape();
    const std::int64_t depth = places.back().value();
    places.pop_back();
    require(depth > 0 && depth <= data.rank() - batch_axes, "the indices {} do not suit the data {}",
            indices.shape(), data.shape());
    std::vector<Operand> coordinates;
    for (const std::int64_t axis : axis_range(0, batch_axes))
        coordinates.push_back(call.builder().coordinates(places, axis));
    for (const std::int64_t column : axis_range(0, depth)) {
        const Operand listed = indices.slice(-1, column, 1).reshape(places);
        coordinates.push_back(resolve_indices(call, listed, data.shape()[batch_axes + column]));
    }
    return gather_at(call, data, coordinates);
}

Results lower_one_hot(Call& call) {
    const Dimension classes = is_float(call.input(1).element())
                                  ? std::llround(std::trunc(only(call.floats(1))))
                                  : only(call.sizes(1));
    const Operand indices = resolve_indices(call, call.input(0), classes);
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
        {"Gather", lower_gather},
        {"GatherElements", lower_gather_elements},
        {"GatherND", lower_gather_nd},
        {"OneHot", lower_one_hot},
    };
}

}  // namespace clarion::onnx
