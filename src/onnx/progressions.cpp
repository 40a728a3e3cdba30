#include "onnx/progressions.hpp"

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "core/utility.hpp"

#include <limits>

namespace clarion::onnx {
namespace {

/// Steps and indices beyond this belong to no slice, and their sums might overflow.
bool is_modest(std::int64_t value) {
    return value > std::numeric_limits<std::int32_t>::min() &&
           value <= std::numeric_limits<std::int32_t>::max();
}

/// Of every `stride`-th value from `first` on, which have this shape.
std::optional<Progression> find_in(const Integers& values, std::size_t first, std::size_t stride,
                                   const Shape& shape) {
    if (values.empty() || !std::ranges::all_of(values, is_modest)) return {};
    Progression found{values[first], Integers(shape.size())};
    // The values so far are a block, which the next axis must repeat.
    std::size_t block = stride;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
        const std::size_t end = block * shape[axis].value();
        if (end > block) found.steps[axis] = values[first + block] - values[first];
        for (std::size_t index = first + block; index < end; index += stride)
            if (values[index] - values[index - block] != found.steps[axis]) return {};
        block = end;
    }
    return found;
}

/// Only a reshape that adds or drops axes of size 1 keeps each step to one axis.
std::optional<Progression> reshaped(const Progression& source, const Shape& before, const Shape& after) {
    const auto long_axes = [](const Shape& shape) {
        Integers axes = axis_range(0, std::ssize(shape));
        std::erase_if(axes, [&](std::int64_t axis) { return shape[axis] == 1; });
        return axes;
    };
    const Integers from = long_axes(before), to = long_axes(after);
    if (pick(before, from) != pick(after, to)) return {};
    Progression result{source.start, Integers(after.size())};
    for (std::size_t index = 0; index < to.size(); ++index)
        result.steps[to[index]] = source.steps[from[index]];
    return result;
}

std::optional<Progression> sliced(Progression source, const Slice& slice) {
    std::int64_t& step = source.steps[slice.axis];
    if (!is_modest(step) || !is_modest(slice.step)) return {};
    source.start = source.start + slice.start * step;
    step = slice.count == 1 ? 0 : step * slice.step;
    return source;
}

}  // namespace

std::optional<Progression> progression_of(const Operand& integers) {
    if (!is_integer(integers.element())) return {};
    const Builder::Step& step = step_of(integers);
    if (const auto* const constant = std::get_if<Constant>(&step.primitive))
        return find_in(constant->value.to_integers(), 0, 1, integers.shape());
    if (const auto* const range = std::get_if<Range>(&step.primitive))
        return Progression{range->start, {range->count == 1 ? 0 : range->step}};

    const auto* const slice = std::get_if<Slice>(&step.primitive);
    const bool is_reshape = std::holds_alternative<Reshape>(step.primitive);
    if (!slice && !is_reshape && !std::holds_alternative<Broadcast>(step.primitive)) return {};
    const Operand input = input_of(integers);
    std::optional<Progression> source = progression_of(input);
    if (!source) return {};
    if (slice) return sliced(*source, *slice);
    if (is_reshape) return reshaped(*source, input.shape(), integers.shape());
    // A symbolic size may turn out to be 1, and then repeats.
    for (std::int64_t axis = 1; axis <= input.rank(); ++axis)
        if (source->steps.end()[-axis] != 0 && input.shape().end()[-axis] != integers.shape().end()[-axis])
            return {};
    source->steps.insert(source->steps.begin(), integers.rank() - input.rank(), 0);
    return source;
}

std::optional<Progression> progression_of_column(const Operand& integers, std::int64_t column) {
    Shape shape = integers.shape();
    const std::int64_t columns = shape.back().value();
    if (columns == 1) return progression_of(integers);
    const Builder::Step& step = step_of(integers);
    shape.back() = 1;
    if (const auto* const constant = std::get_if<Constant>(&step.primitive);
        constant && is_integer(integers.element()))
        return find_in(constant->value.to_integers(), column, columns, shape);
    if (!std::holds_alternative<Concat>(step.primitive) || std::ssize(step.inputs) != columns) return {};
    const Operand part = input_of(integers, column);
    return part.shape() == shape ? progression_of(part) : std::nullopt;
}

}  // namespace clarion::onnx
