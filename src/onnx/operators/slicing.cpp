// Operators that cut tensors and join them.

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "core/terms.hpp"
#include "core/utility.hpp"
#include "onnx/operators.hpp"

#include <algorithm>
#include <limits>

namespace clarion::onnx {
namespace {

Results lower_concat(Call& call) { return concatenate(call.inputs(), call.get<std::int64_t>("axis")); }

/// A list that may hold symbols, and that was an attribute in older opsets.
Shape sizes_of(Call& call, const std::string& attribute, std::size_t index,
               Shape (Call::*items)(std::size_t) = &Call::offsets) {
    if (call.optional_input(index)) return (call.*items)(index);
    const auto list = call.get<Integers>(attribute);
    return {list.begin(), list.end()};
}

/// Exporters write the largest integer for "to the end". Taken literally, it would overflow and hide that
/// meaning from proofs. An index or a step at least this far from zero leaves the axis.
std::int64_t beyond(const Dimension& size) {
    return size.is_constant() ? (size + 1).value() : std::numeric_limits<std::int32_t>::max();
}

/// Counts a negative index from the end, and clamps it to lowest..highest, where lowest is 0 or -1.
Dimension clamp_index(const Dimension& index, const Dimension& size, std::int64_t lowest,
                      const Dimension& highest) {
    if (!index.is_constant()) return min(max(index + size * is_less(index, 0), lowest), highest);
    if (index.value() >= beyond(size)) return highest;
    if (index.value() <= -beyond(size)) return min(lowest, highest);
    if (index == -1 && highest == size - 1) return highest;
    return index.value() < 0 ? min(max(index + size, lowest), highest) : min(index, highest);
}

Operand slice_between(const Operand& input, std::int64_t axis, const Dimension& start, const Dimension& end,
                      std::int64_t step) {
    require(step != 0, "a step is zero");
    const Dimension& size = input.shape()[resolve_axis(axis, input.rank())];
    step = std::clamp(step, -beyond(size), beyond(size));
    const Dimension highest = step > 0 ? size : size - 1;
    const Dimension first = clamp_index(start, size, 0, highest);
    const Dimension last = clamp_index(end, size, step > 0 ? 0 : -1, highest);
    const Dimension count = max(floor_divide(last - first - (step > 0 ? 1 : -1), step) + 1, 0);
    return input.slice(axis, first, compact(count), step);
}

Results lower_slice(Call& call) {
    const Shape starts = sizes_of(call, "starts", 1);
    const Shape ends = sizes_of(call, "ends", 2);
    const Integers axes = call.integers("axes", 3).value_or(axis_range(0, std::ssize(starts)));
    const Integers steps = call.optional_input(4) ? call.integers(4) : Integers(starts.size(), 1);
    require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
            "starts, ends, axes and steps differ in length");
    Operand result = call.input(0);
    for (std::size_t index = 0; index < starts.size(); ++index)
        result = slice_between(result, axes[index], starts[index], ends[index], steps[index]);
    return result;
}

Shape split_sizes(Call& call, const Dimension& total) {
    if (call.optional_input(1) || call.find<Integers>("split"))
        return sizes_of(call, "split", 1, &Call::sizes);
    const auto parts = static_cast<std::int64_t>(call.output_count());
    require(call.integer("num_outputs", parts) == parts, "num_outputs is not the number of outputs");
    Shape sizes(parts, ceil_divide(total, parts));
    sizes.back() = total - sizes[0] * (parts - 1);
    return sizes;
}

Results lower_split(Call& call) {
    const Operand input = call.input(0);
    const std::int64_t axis = resolve_axis(call.integer("axis", 0), input.rank());
    const Shape sizes = split_sizes(call, input.shape()[axis]);
    require(sizes.size() == call.output_count(), "there are {} sizes for {} outputs", sizes.size(),
            call.output_count());
    Results parts;
    Dimension start = 0;
    for (const Dimension& size : sizes) {
        parts.push_back(input.slice(axis, start, size));
        start = start + size;
    }
    Guards().equal(start, input.shape()[axis],
                   fmt::format("the parts {} do not add up to {}", sizes, input.shape()[axis]));
    return parts;
}

enum class PadMode { constant, edge, reflect, wrap };

/// The value to pad with, if it is known and a float holds it.
std::optional<float> known_fill(Call& call) {
    const auto given = call.optional_input(2);
    if (!given) return call.number("value", 0);
    if (!is_short(given->type()) || !given->known()) return {};
    const ShapeValue::Item item = only(given->known()->items);
    if (const auto* const number = std::get_if<float>(&item)) return *number;
    const auto& integer = std::get<Dimension>(item);
    constexpr std::int64_t exact = 1 << 24;
    if (!integer.is_constant() || integer.value() < -exact || integer.value() > exact) return {};
    return static_cast<float>(integer.value());
}

/// For each place of an extended axis, the place that it copies.
Operand sources_of(Builder& builder, PadMode mode, const Dimension& size, const Dimension& before,
                   const Dimension& after) {
    using enum Function;
    const Operand place = builder.add(Range{0 - before, before + size + after});
    const Operand last = builder.size(size - 1);
    if (mode == PadMode::edge) return place.then(clamp, {builder.size(0), last});
    if (mode == PadMode::wrap) return resolve_indices(place.then(remainder, {builder.size(size)}), size);
    const Operand phase = place.then(remainder, {builder.size(2 * (size - 1))}).then(abs);
    return (last - (phase - last).then(abs)).then(relu);
}

/// Extends axes with copies of their own elements. Two neighbours, such as an image's, take one gather.
Operand pad_with_copies(Operand input, PadMode mode, const Shape& before, const Shape& after) {
    const auto is_padded = [&](std::int64_t axis) { return before[axis] != 0 || after[axis] != 0; };
    const auto sources = [&](std::int64_t axis) {
        return sources_of(input.builder(), mode, input.shape()[axis], before[axis], after[axis]);
    };
    for (std::int64_t axis = input.rank() - 1; axis >= 0; --axis) {
        if (!is_padded(axis)) continue;
        Operand places = sources(axis);
        if (axis > 0 && is_padded(axis - 1)) {
            --axis;
            places = flat_position({unsqueeze(sources(axis), 1), places}, axes_of(input.shape(), axis));
            input = merge_axes(input, axis, axis + 2);
        }
        input = input.then(Gather{axis}, {places});
    }
    return input;
}

Operand pad_with_constant(Call& call, const Shape& before, const Shape& after) {
    const Operand input = call.input(0);
    const auto fill = known_fill(call);
    const Shape nothing(input.rank(), 0);
    if (before == nothing && after == nothing) return input;
    const Pad pad{before, after, fill.value_or(0)};
    if (fill) return input.then(pad);
    const Operand is_inside =
        input.scalar(1).cast(ElementType::boolean).then(Broadcast{input.shape()}).then(pad);
    return is_inside.then(Function::select, {input.then(pad), call.input(2).reshape({})});
}

Results lower_pad(Call& call) {
    using enum PadMode;
    const auto mode = call.choose<PadMode>(
        "mode", {{"constant", constant}, {"edge", edge}, {"reflect", reflect}, {"wrap", wrap}});
    Operand result = call.input(0);
    const Shape pads = sizes_of(call, "pads", 1);
    const Integers axes = call.optional_input(3) ? call.integers(3) : axis_range(0, result.rank());
    require(pads.size() == 2 * axes.size(), "there are {} pads for {} axes", pads.size(), axes.size());

    Shape before(result.rank(), 0);
    Shape after = before;
    for (std::size_t index = 0; index < axes.size(); ++index) {
        const std::int64_t axis = resolve_axis(axes[index], result.rank());
        before[axis] = pads[index];
        after[axis] = pads[axes.size() + index];
    }
    // A negative pad crops. It may reach into a constant at the other end, but the other modes copy only what
    // it leaves.
    const auto added = [](const Dimension& count) { return max(count, 0); };
    if (mode == constant)
        result = pad_with_constant(call, map(before, added), map(after, added));
    else
        known_fill(call);  // It is allowed, and has no effect.
    for (std::int64_t axis = 0; axis < result.rank(); ++axis)
        result = pad_or_crop(result, axis, min(before[axis], 0), min(after[axis], 0));
    return mode == constant ? result : pad_with_copies(result, mode, map(before, added), map(after, added));
}

Results lower_center_crop_pad(Call& call) {
    Operand result = call.input(0);
    const Shape sizes = call.sizes(1);
    const Integers axes = call.find<Integers>("axes").value_or(axis_range(0, result.rank()));
    require(sizes.size() == axes.size(), "there are {} sizes for {} axes", sizes.size(), axes.size());
    for (std::size_t index = 0; index < axes.size(); ++index) {
        const Dimension growth = sizes[index] - result.shape()[resolve_axis(axes[index], result.rank())];
        const Dimension before = floor_divide(max(growth, 0), 2) - floor_divide(max(0 - growth, 0), 2);
        result = pad_or_crop(result, axes[index], before, growth - before);
    }
    return result;
}

}  // namespace

OperatorTable slicing_operators() {
    return {
        {"CenterCropPad", lower_center_crop_pad},
        {"Concat", lower_concat},
        {"Pad", lower_pad},
        {"Slice", lower_slice},
        {"Split", lower_split},
    };
}

}  // namespace clarion::onnx
