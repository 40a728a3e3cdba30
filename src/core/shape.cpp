#include "core/shape.hpp"

#include "core/broadcast.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// One size may be known to be the larger, as a length is against a table cut to min(length, 512). That is
/// the result, unless the other always falls short of it, as x[1:] does of x, and so is 0 where it is 1.
Dimension broadcast_symbols(const Dimension& first, const Dimension& second) {
    const Dimension smaller = min(first, second);
    if (smaller != first && smaller != second) return broadcast(first, second);
    const Dimension& larger = smaller == first ? second : first;
    return (max(larger - 1, 0) - smaller).is_non_negative() ? broadcast(first, second) : larger;
}

}  // namespace

Dimension element_count(const Shape& shape) {
    Dimension count = 1;
    for (const Dimension& size : shape) count = count * size;
    return count;
}

std::string to_string(const Shape& shape) {
    return "[" + join(map(shape, [](const Dimension& size) { return size.to_string(); })) + "]";
}

bool is_constant(const Shape& shape) { return std::ranges::all_of(shape, &Dimension::is_constant); }

Shape substitute(const Shape& shape, const Bindings& bindings) {
    return map(shape, [&](const Dimension& size) { return size.substitute(bindings); });
}

Dimension byte_count(const TensorType& type) {
    return element_count(type.shape) * static_cast<std::int64_t>(size_of(type.element));
}

Integers axis_range(std::int64_t begin, std::int64_t end) {
    Integers axes;
    for (std::int64_t axis = begin; axis < end; ++axis) axes.push_back(axis);
    return axes;
}

Integers other_axes(const Integers& axes, std::size_t rank) {
    Integers others = axis_range(0, rank);
    std::erase_if(others, [&](std::int64_t axis) { return contains(axes, axis); });
    return others;
}

std::int64_t resolve_axis(std::int64_t axis, std::size_t rank) {
    const auto count = static_cast<std::int64_t>(rank);
    require(axis >= -count && axis < count, "axis {} is out of range for rank {}", axis, rank);
    return axis < 0 ? axis + count : axis;
}

Integers inverse_permutation(const Integers& order) {
    Integers inverse(order.size());
    for (std::size_t position = 0; position < order.size(); ++position) inverse[order[position]] = position;
    return inverse;
}

void Guards::at_least(const Dimension& size, const Dimension& bound, const std::string& message) {
    const Dimension margin = size - bound;
    if (margin.is_non_negative()) return;
    require(!margin.is_constant(), "{}", message);
    open.push_back({margin, message});
}

void Guards::equal(const Dimension& left, const Dimension& right, const std::string& message) {
    at_least(left, right, message);
    at_least(right, left, message);
}

Shape Guards::broadcast(const Shape& left, const Shape& right) {
    if (left.size() < right.size()) return broadcast(right, left);
    Shape result = left;
    for (std::size_t axis = 0; axis < right.size(); ++axis) {
        Dimension& size = result[left.size() - right.size() + axis];
        const Dimension first = size;
        const Dimension& second = right[axis];
        if (first == second || second == 1) continue;
        if (first == 1 || (second.is_constant() && !first.is_constant()))
            size = second;
        else if (!first.is_constant())
            size = broadcast_symbols(first, second);
        const std::string message = fmt::format("the shapes {} and {} do not broadcast", left, right);
        for (const Dimension& operand : {first, second}) equal((operand - 1) * (operand - size), 0, message);
    }
    return result;
}

}  // namespace clarion
