// Operators that cut tensors and join them.

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "onnx/operators.hpp"

#include <algorithm>
#include <limits>

namespace clarion::onnx {
namespace {

Results lower_concat(Call& call) {
    const std::vector<Operand> inputs = call.inputs();
    const Concat concat{call.get<std::int64_t>("axis")};
    return inputs.size() == 1 ? inputs[0] : call.builder().add(concat, inputs);
}

/// A list that may hold symbols, and that was an attribute in older opsets.
Shape sizes_of(Call& call, const std::string& attribute, std::size_t index) {
    if (call.optional_input(index)) return call.sizes(index);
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
    return input.slice(axis, first, count, step);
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
    if (call.optional_input(1) || call.find<Integers>("split")) return sizes_of(call, "split", 1);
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

enum class Border { constant, edge, reflect, wrap };

float fill_value(Call& call) {
    if (!call.optional_input(2)) return call.number("value", 0);
    if (is_float(call.input(2).element())) return only(call.floats(2));
    const std::int64_t value = only(call.integers(2));
    const auto rounded = static_cast<float>(value);
    if (rounded != static_cast<long double>(value)) refuse("the value {} is too large to pad with", value);
    return rounded;
}

/// The `count` elements that extend one side of an axis.
Operand border_of(const Operand& input, Border border, std::int64_t axis, const Dimension& count,
                  bool at_end) {
    const Dimension& size = input.shape()[axis];
    if (border == Border::edge) {
        Shape shape = input.shape();
        shape[axis] = count;
        return input.slice(axis, at_end ? size - 1 : 0, 1).then(Broadcast{shape});
    }
    if (is_less(border == Border::wrap ? size : size - 1, count) == 1)
        refuse("reflecting or wrapping more than once is not supported");
    if (border == Border::wrap) return input.slice(axis, at_end ? 0 : size - count, count);
    return input.slice(axis, at_end ? size - 2 : count, count, -1);
}

Operand extend(const Operand& input, Border border, std::int64_t axis, const Dimension& before,
               const Dimension& after) {
    std::vector<Operand> parts{input};
    if (before != 0) parts.insert(parts.begin(), border_of(input, border, axis, before, false));
    if (after != 0) parts.push_back(border_of(input, border, axis, after, true));
    return parts.size() == 1 ? input : parts[0].then(Concat{axis}, {parts.begin() + 1, parts.end()});
}

Results lower_pad(Call& call) {
    using enum Border;
    const auto border = call.choose<Border>(
        "mode", {{"constant", constant}, {"edge", edge}, {"reflect", reflect}, {"wrap", wrap}});
    Operand result = call.input(0);
    const Shape pads = sizes_of(call, "pads", 1);
    const Integers axes = call.optional_input(3) ? call.integers(3) : axis_range(0, result.rank());
    require(pads.size() == 2 * axes.size(), "there are {} pads for {} axes", pads.size(), axes.size());

    const Shape nothing(result.rank(), 0);
    Pad pad{nothing, nothing, fill_value(call)};
    for (std::size_t index = 0; index < axes.size(); ++index) {
        const std::int64_t axis = resolve_axis(axes[index], result.rank());
        const Dimension& before = pads[index];
        const Dimension& after = pads[axes.size() + index];
        // Negative pads crop.
        result =
            result.slice(axis, max(0 - before, 0), result.shape()[axis] + min(before, 0) + min(after, 0));
        pad.pads_begin[axis] = max(before, 0);
        pad.pads_end[axis] = max(after, 0);
        if (border != constant)
            result = extend(result, border, axis, pad.pads_begin[axis], pad.pads_end[axis]);
    }
    return border != constant || (pad.pads_begin == nothing && pad.pads_end == nothing) ? result
                                                                                        : result.then(pad);
}

}  // namespace

OperatorTable slicing_operators() {
    return {
        {"Concat", lower_concat},
        {"Pad", lower_pad},
        {"Slice", lower_slice},
        {"Split", lower_split},
    };
}

}  // namespace clarion::onnx
