#pragma once

// Formulas that the lowerings of several operators share.

#include "core/shape.hpp"
#include "onnx/builder.hpp"

namespace clarion::onnx {

inline bool is_signed_integer(ElementType type) {
    using enum ElementType;
    return type == i8 || type == i16 || type == i32 || type == i64;
}

/// The sizes of the axes from `begin` up to `end`, by default the last.
Shape axes_of(const Shape& shape, std::int64_t begin, std::optional<std::int64_t> end = {});
Shape joined(Shape first, const Shape& second);

/// Adds an axis of size 1, which becomes `axis` of the result.
Operand unsqueeze(const Operand& input, std::int64_t axis);
/// One position along an axis, without that axis.
Operand item_at(const Operand& input, std::int64_t axis, const Dimension& index);
/// Makes one axis of those from `begin` up to `end`.
Operand merge_axes(const Operand& input, std::int64_t begin, std::int64_t end);
/// A vector or a scalar, shaped to broadcast along one axis of a tensor of this rank.
Operand along_axis(const Operand& vector, std::int64_t axis, std::int64_t rank);
/// Makes one permute of two in a row, or none where they cancel.
Operand permute(const Operand& input, const Integers& order);
Operand transpose(const Operand& matrices);
Operand reverse(const Operand& input, std::int64_t axis);
Operand concatenate(const std::vector<Operand>& parts, std::int64_t axis);
/// Joins the items along a new axis.
Operand stack(const std::vector<Operand>& items, std::int64_t axis);
/// Adds elements at the ends of one axis, or removes some where a count is negative.
Operand pad_or_crop(const Operand& input, std::int64_t axis, const Dimension& before, const Dimension& after,
                    float value = 0);

/// The indices as i64, with negative ones counted from the end.
Operand resolve_indices(const Operand& indices, const Dimension& size);
/// The row-major position of coordinates, which broadcast against each other, in the leading axes of `shape`.
Operand flat_position(const std::vector<Operand>& coordinates, const Shape& shape);
/// The inverse of `flat_position`, for all axes.
std::vector<Operand> coordinates_of(Operand position, const Shape& shape);
/// Indexes the leading axes of `data`, each by one of `coordinates`.
Operand gather_at(const Operand& data, const std::vector<Operand>& coordinates);
/// The coordinates of each index: its value along `axis`, and its own place along the others.
std::vector<Operand> coordinates_along(const Operand& indices, std::int64_t axis, const Shape& data);
/// The coordinates that the last axis of `indices` lists, after the indices' own places along `batch_axes`
/// axes.
std::vector<Operand> listed_coordinates(const Operand& indices, const Shape& data,
                                        std::int64_t batch_axes = 0);
/// ONNX's GatherElements.
Operand take_along(const Operand& data, const Operand& indices, std::int64_t axis);

/// NumPy's matmul for any type. Types that `MatMul` does not take are summed as `sums`.
Operand matrix_product(const Operand& left, const Operand& right, std::optional<ElementType> sums = {});
/// The input in f32, unless it is f64: a type in which squares and long sums are safe.
Operand widened(const Operand& input);
/// Whole floats as an integer type, or the nearest of its limits.
Operand saturate(const Operand& values, ElementType element);
// Their primitives, or for f64 their formulas.
Operand normalize(const Operand& input, const Integers& axes, float epsilon);
Operand softmax(const Operand& input, std::int64_t axis);
Operand log_softmax(const Operand& input, std::int64_t axis);

}  // namespace clarion::onnx
