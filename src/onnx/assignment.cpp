#include "onnx/assignment.hpp"

#include "core/utility.hpp"
#include "onnx/idioms.hpp"
#include "onnx/progressions.hpp"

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

/// Puts the elements of a region in their places, with zeros around and between them.
Operand spread(Operand values, const Region& region, const Shape& data) {
    Pad pad{Shape(data.size(), 0), Shape(data.size(), 0)};
    for (const auto& [axis, start, count, step] : region) {
        if (step > 1)
            values =
                merge_axes(pad_or_crop(unsqueeze(values, axis + 1), axis + 1, 0, step - 1), axis, axis + 2);
        const Dimension& before = pad.pads_begin[axis] = min(start, data[axis]);
        const Dimension kept = min(count * step, data[axis] - before);
        pad.pads_end[axis] = data[axis] - before - kept;
        values = values.slice(axis, 0, kept);
    }
    return values.then(pad);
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
    Shape counts = data.shape(), flags(data.rank(), 1);
    for (const Slice& slice : region) counts[slice.axis] = flags[slice.axis] = slice.count;
    const Operand ones = data.scalar(1).cast(ElementType::boolean).then(Broadcast{flags});
    return spread(ones, region, data.shape())
        .then(Function::select, {spread(updates.reshape(counts), region, data.shape()), data});
}

}  // namespace clarion::onnx
