#pragma once

// Scatters that assign to a slice. They need neither indices nor atomics, but one pass in any layout.

#include "onnx/builder.hpp"

namespace clarion::onnx {

/// Slices along distinct axes, with positive steps. They may end beyond the data.
using Region = std::vector<Slice>;

/// What ScatterND's indices name, if they are known to be a region in its own order.
std::optional<Region> region_of_lists(const Operand& indices, const Shape& data);
/// The same for ScatterElements, whose indices have the data's sizes along the other axes.
std::optional<Region> region_along(const Operand& indices, std::int64_t axis, const Shape& data);

/// `updates` has an element for each of the region's, in any shape.
Operand assign(const Operand& data, Region region, const Operand& updates);

}  // namespace clarion::onnx
