#include "onnx/idioms.hpp"

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"

#include <cmath>

namespace clarion::onnx {

using enum Function;

Shape axes_of(const Shape& shape, std::int64_t begin, std::optional<std::int64_t> end) {
    require(std::max(begin, end.value_or(0)) <= std::ssize(shape), "{} has too few axes", shape);
    return pick(shape, axis_range(begin, end.value_or(std::ssize(shape))));
}

Shape joined(Shape first, const Shape& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Operand unsqueeze(const Operand& input, std::int64_t axis) {
    Shape shape = input.shape();
    shape.insert(shape.begin() + resolve_axis(axis, shape.size() + 1), 1);
    return input.reshape(shape);
}

Operand item_at(const Operand& input, std::int64_t axis, const Dimension& index) {
    const Integers kept = other_axes({resolve_axis(axis, input.rank())}, input.rank());
    return input.slice(axis, index, 1).reshape(pick(input.shape(), kept));
}

Operand merge_axes(const Operand& input, std::int64_t begin, std::int64_t end) {
    Shape shape = axes_of(input.shape(), 0, begin);
    shape.push_back(element_count(axes_of(input.shape(), begin, end)));
    return input.reshape(joined(shape, axes_of(input.shape(), end)));
}

Operand along_axis(const Operand& vector, std::int64_t axis, std::int64_t rank) {
    if (element_count(vector.shape()) == 1) return vector.reshape({});
    Shape shape(rank - resolve_axis(axis, rank), 1);
    shape[0] = element_count(vector.shape());
    return vector.reshape(shape);
}

Operand permute(const Operand& input, const Integers& order) {
    const Integers axes = axis_range(0, input.rank());
    if (order == axes) return input;
    const auto* const earlier = std::get_if<Permute>(&step_of(input).primitive);
    if (!earlier || !std::ranges::is_permutation(order, axes)) return input.then(Permute{order});
    return permute(input_of(input), pick(earlier->order, order));
}

Operand transpose(const Operand& matrices) {
    Integers order = axis_range(0, matrices.rank());
    std::swap(order[resolve_axis(-2, order.size())], order.back());
    return matrices.then(Permute{order});
}

Operand reverse(const Operand& input, std::int64_t axis) {
    const Dimension& size = input.shape()[resolve_axis(axis, input.rank())];
    return size == 1 ? input : input.slice(axis, size - 1, size, -1);
}

Operand concatenate(const std::vector<Operand>& parts, std::int64_t axis) {
    return parts.size() == 1 ? parts[0] : parts.at(0).builder().add(Concat{axis}, parts);
}

Operand stack(const std::vector<Operand>& items, std::int64_t axis) {
    return concatenate(map(items, [&](const Operand& item) { return unsqueeze(item, axis); }), axis);
}

Operand pad_or_crop(const Operand& input, std::int64_t axis, const Dimension& before, const Dimension& after,
                    float value) {
    axis = resolve_axis(axis, input.rank());
    const Operand cropped =
        input.slice(axis, max(0 - before, 0), input.shape()[axis] + min(before, 0) + min(after, 0));
    if (max(before, 0) == 0 && max(after, 0) == 0) return cropped;
    Pad pad{Shape(input.rank(), 0), Shape(input.rank(), 0), value};
    pad.pads_begin[axis] = max(before, 0);
    pad.pads_end[axis] = max(after, 0);
    return cropped.then(pad);
}

Operand resolve_indices(const Operand& indices, const Dimension& size) {
    const Operand wide = indices.cast(ElementType::i64);
    return wide.then(less, {wide.scalar(0)}).then(select, {wide + wide.builder().size(size), wide});
}

Operand flat_position(const std::vector<Operand>& coordinates, const Shape& shape) {
    Operand position = coordinates.at(0);
    for (std::size_t axis = 1; axis < coordinates.size(); ++axis)
        position = position * position.builder().size(shape[axis]) + coordinates[axis];
    return position;
}

std::vector<Operand> coordinates_of(Operand position, const Shape& shape) {
    std::vector coordinates(shape.size(), position);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
        const Operand size = position.builder().size(shape[axis]);
        coordinates[axis] = axis == 0 ? position : position.then(remainder, {size});
        position = position / size;
    }
    return coordinates;
}

Operand gather_at(const Operand& data, const std::vector<Operand>& coordinates) {
    return merge_axes(data, 0, std::ssize(coordinates))
        .then(Gather{0}, {flat_position(coordinates, data.shape())});
}

std::vector<Operand> coordinates_along(const Operand& indices, std::int64_t axis, const Shape& data) {
    require(indices.rank() == std::ssize(data), "the indices {} do not suit the data {}", indices.shape(),
            data);
    const std::int64_t indexed = resolve_axis(axis, data.size());
    std::vector<Operand> coordinates;
    for (const std::int64_t each : axis_range(0, indices.rank()))
        coordinates.push_back(each == indexed ? resolve_indices(indices, data[each])
                                              : indices.builder().coordinates(indices.shape(), each));
    return coordinates;
}

std::vector<Operand> listed_coordinates(const Operand& indices, const Shape& data, std::int64_t batch_axes) {
    require(batch_axes >= 0 && batch_axes < indices.rank(), "the indices {} cannot have {} batch axes",
            indices.shape(), batch_axes);
    const std::int64_t depth = indices.shape().back().value();
    require(depth > 0 && depth <= std::ssize(data) - batch_axes, "the indices {} do not suit the data {}",
            indices.shape(), data);
    std::vector<Operand> coordinates;
    for (const std::int64_t axis : axis_range(0, batch_axes))
        coordinates.push_back(
            indices.builder().coordinates(axes_of(indices.shape(), 0, indices.rank() - 1), axis));
    for (const std::int64_t column : axis_range(0, depth))
        coordinates.push_back(resolve_indices(item_at(indices, -1, column), data[batch_axes + column]));
    return coordinates;
}

Operand take_along(const Operand& data, const Operand& indices, std::int64_t axis) {
    return gather_at(data, coordinates_along(indices, axis, data.shape()));
}

Operand matrix_product(const Operand& left, const Operand& right, std::optional<ElementType> sums) {
    if (is_float(left.element())) return left.then(MatMul{}, {right});
    if (right.rank() == 1) return item_at(matrix_product(left, unsqueeze(right, 1), sums), -1, 0);
    if (left.rank() == 1) return item_at(matrix_product(unsqueeze(left, 0), right, sums), -2, 0);
    return left.then(WideMatMul{sums.value_or(left.element())}, {right});
}

Operand widened(const Operand& input) {
    return input.element() == ElementType::f64 ? input : input.cast(ElementType::f32);
}

Operand saturate(const Operand& values, ElementType element) {
    const double levels = std::ldexp(1, 8 * static_cast<int>(size_of(element)));
    const double lowest = is_signed_integer(element) ? -levels / 2 : 0;
    const float highest = std::nextafter(static_cast<float>(lowest + levels), 0.0F);
    return values.then(clamp, {values.scalar(lowest), values.scalar(std::floor(highest))}).cast(element);
}

Operand normalize(const Operand& input, const Integers& axes, float epsilon) {
    if (input.element() != ElementType::f64) return input.then(Normalize{axes, epsilon});
    const Reduce mean{Reduction::mean, axes};
    const Operand centered = input - input.then(mean);
    return centered / ((centered * centered).then(mean) + epsilon).then(sqrt);
}

Operand softmax(const Operand& input, std::int64_t axis) {
    if (input.element() != ElementType::f64) return input.then(Softmax{axis});
    const Operand powers = (input - input.then(Reduce{Reduction::max, {axis}})).then(exp);
    return powers / powers.then(Reduce{Reduction::sum, {axis}});
}

Operand log_softmax(const Operand& input, std::int64_t axis) {
    if (input.element() != ElementType::f64) return input.then(Softmax{.axis = axis, .logarithmic = true});
    const Operand shifted = input - input.then(Reduce{Reduction::max, {axis}});
    // The peak's own 1 stays out of the sum, in which it would swallow small terms.
    const Reduce sum{Reduction::sum, {axis}};
    const Operand is_peak = shifted.then(equal, {input.scalar(0)});
    const Operand rest = is_peak.then(select, {input.scalar(0), shifted.then(exp)}).then(sum) +
                         (is_peak.cast(input.element()).then(sum) - 1);
    return shifted - rest.then(log).then(softplus);
}

}  // namespace clarion::onnx
