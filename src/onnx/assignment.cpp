#include "onnx/assignment.hpp"

#include "core/utility.hpp"
#include "onnx/idioms.hpp"
#include "onnx/progressions.hpp"

#include <cmath>
#include <utility>

namespace clarion::onnx {
namespace {

/// Empty unless the indices rise, and count all from the front or all from the end.
std::optional<Slice> slice_of(Slice indices, const Shape& data) {
    // The gaps of a slice are filled along a further axis.
    const std::int64_t longest_step = data.size() < max_rank ? 16 : 1;
    if (indices.count == 1) indices.step = 1;
    if (indices.step <= 0 || indices.step > longest_step) return {};
    if (indices.start.is_non_negative()) return indices;
    const Dimension last = indices.start + (indices.count - 1) * indices.step;
    indices.start = indices.start + data[indices.axis];
    return (-1 - last).is_non_negative() && indices.start.is_non_negative() ? std::optional(indices)
                                                                            : std::nullopt;
}

/// Makes one pad of two in a row.
Operand surround(const Operand& values, Pad pad) {
    const auto* const earlier = std::get_if<Pad>(&step_of(values).primitive);
    if (!earlier || earlier->value != pad.value || std::signbit(earlier->value) != std::signbit(pad.value))
        return values.then(pad);
    for (std::int64_t axis = 0; axis < values.rank(); ++axis) {
        pad.pads_begin[axis] = pad.pads_begin[axis] + earlier->pads_begin[axis];
        pad.pads_end[axis] = pad.pads_end[axis] + earlier->pads_end[axis];
    }
    return input_of(values).then(pad);
}

/// Puts the elements of a region in their places, with `fill` around and between them.
Operand spread(Operand values, const Region& region, const Shape& data, float fill = 0) {
    Pad pad{Shape(data.size(), 0), Shape(data.size(), 0), fill};
    for (const auto& [axis, start, count, step] : region) {
        if (step > 1)
            values = merge_axes(pad_or_crop(unsqueeze(values, axis + 1), axis + 1, 0, step - 1, fill), axis,
                                axis + 2);
        const Dimension& before = pad.pads_begin[axis] = min(start, data[axis]);
        const Dimension kept = min(count * step, data[axis] - before);
        pad.pads_end[axis] = data[axis] - before - kept;
        values = values.slice(axis, 0, kept);
    }
    return surround(values, pad);
}

bool are_same(const Region& left, const Region& right) {
    const auto fields = [](const Slice& slice) {
        return std::tie(slice.axis, slice.start, slice.count, slice.step);
    };
    return std::ranges::is_permutation(left, right, {}, fields, fields);
}

/// The tensor that this one is cut from. Adds the slices to `region`, as far as their axes are new to it.
Operand whole_of(const Operand& tensor, Region& region) {
    const auto* const slice = std::get_if<Slice>(&step_of(tensor).primitive);
    if (!slice) return tensor;
    const std::int64_t axis = resolve_axis(slice->axis, tensor.rank());
    if (std::ranges::count(region, axis, &Slice::axis) > 0) return tensor;
    region.push_back({axis, slice->start, slice->count, slice->step});
    return whole_of(input_of(tensor), region);
}

bool is_region_of(const Operand& data, Region region, const Operand& part) {
    Region cut;
    return whole_of(data, region).value() == whole_of(part, cut).value() && are_same(region, cut);
}

/// The y of `data[region] += y`.
std::optional<Operand> increment_of(const Operand& data, const Region& region, const Operand& updates) {
    const auto* const sum = std::get_if<Pointwise>(&step_of(updates).primitive);
    if (!sum || sum->function != Function::add) return {};
    for (const std::size_t index : {0, 1}) {
        if (!is_region_of(data, region, input_of(updates, index))) continue;
        const Operand other = input_of(updates, 1 - index);
        return other.shape() == updates.shape() ? other : other.then(Broadcast{updates.shape()});
    }
    return {};
}

Operand with_values(const Operand& data, const Region& region, const Operand& values) {
    // As a sum it can fuse with its neighbours, or be an attention's mask. Adding -0 changes no number.
    if (const auto increment = increment_of(data, region, values))
        return data + spread(*increment, region, data.shape(), -0.0F);
    Shape flags(data.rank(), 1);
    for (const Slice& slice : region) flags[slice.axis] = slice.count;
    const Operand ones = data.scalar(1).cast(ElementType::boolean).then(Broadcast{flags});
    return spread(ones, region, data.shape())
        .then(Function::select, {spread(values, region, data.shape()), data});
}

/// The tensor in that shape, from before any reshapes that took it from there.
Operand in_shape(const Operand& tensor, const Shape& shape) {
    const bool is_reshaped = std::holds_alternative<Reshape>(step_of(tensor).primitive);
    return is_reshaped && input_of(tensor).shape() == shape ? in_shape(input_of(tensor), shape)
                                                            : tensor.reshape(shape);
}

}  // namespace

std::optional<Region> region_of_lists(const Operand& indices, const Shape& data) {
    if (indices.rank() == 0 || !indices.shape().back().is_constant()) return {};
    const std::int64_t columns = indices.shape().back().value();
    if (columns == 0 || columns > std::ssize(data)) return {};
    // Each column that varies must do so along the next of these, and no other.
    Integers axes = axis_range(0, indices.rank() - 1);
    std::erase_if(axes, [&](std::int64_t axis) { return indices.shape()[axis] == 1; });
    auto next = axes.begin();
    Region region;
    for (std::int64_t column = 0; column < columns; ++column) {
        std::optional<Progression> progression = progression_of_column(indices, column);
        if (!progression) return {};
        Slice listed{column, progression->start, 1};
        if (next != axes.end() && progression->steps[*next] != 0) {
            listed.count = indices.shape()[*next];
            listed.step = std::exchange(progression->steps[*next++], 0);
        }
        const std::optional<Slice> slice = slice_of(listed, data);
        if (!slice || progression->steps != Integers(indices.rank(), 0)) return {};
        region.push_back(*slice);
    }
    return next == axes.end() ? std::optional(region) : std::nullopt;
}

std::optional<Region> region_along(const Operand& indices, std::int64_t axis, const Shape& data) {
    std::optional<Progression> progression = progression_of(indices);
    if (!progression) return {};
    const std::int64_t step = std::exchange(progression->steps[axis], 0);
    const std::optional<Slice> slice =
        slice_of({axis, progression->start, indices.shape()[axis], step}, data);
    if (!slice || progression->steps != Integers(indices.rank(), 0)) return {};
    return Region{*slice};
}

Operand assign(const Operand& data, Region region, const Operand& updates) {
    std::erase_if(region, [&](const Slice& slice) {
        return slice.start == 0 && slice.count == data.shape()[slice.axis] && slice.step == 1;
    });
    if (region.empty()) return updates.reshape(data.shape());
    Shape counts = data.shape();
    for (const Slice& slice : region) counts[slice.axis] = slice.count;
    const Operand values = in_shape(updates, counts);

    // Dynamo moves the axis that it assigns along to the front, and back afterwards.
    if (const auto* const moved = std::get_if<Permute>(&step_of(data).primitive)) {
        for (Slice& slice : region) slice.axis = moved->order[slice.axis];
        return assign(input_of(data), region, permute(values, inverse_permutation(moved->order)))
            .then(*moved);
    }
    if (is_region_of(data, region, values)) return data;

    // TorchScript writes the result of `+=` to its slice twice.
    auto& assigned = data.builder().assigned;
    const auto last = assigned.find(data.value().node);
    if (last != assigned.end() && last->second.values == values.value() &&
        are_same(last->second.region, region))
        return data;
    const Operand result = with_values(data, region, values);
    assigned[result.value().node] = {region, values.value()};
    return result;
}

}  // namespace clarion::onnx
