#pragma once

#include "core/shape.hpp"

namespace clarion {

/// Where each element of a tensor lies in its buffer. Strides and the offset count elements.
struct Layout {
    /// Splits an axis: index i lies at i / size * stride + i % size.
    struct Blocking {
        std::int64_t axis = 0;
        std::int64_t size = 1;
        /// So many neighbours along the next axis out, whose stride is `size`, lie side by side for each
        /// index of a block. That suits instructions that take several steps of a sum from one word.
        std::int64_t interleave = 1;
        bool operator==(const Blocking&) const = default;
    };

    ElementType element = ElementType::f32;
    Shape shape;
    std::vector<Dimension> strides;
    Dimension offset;
    /// Only packed weights are blocked, and they have no views.
    std::optional<Blocking> blocking;

    /// Packs the axes without gaps, from outermost to innermost in `order`.
    static Layout dense(const TensorType& type, const Integers& order, std::optional<Blocking> blocking = {});
    static Layout row_major(const TensorType& type);

    TensorType type() const { return {element, shape}; }
    /// The axes from outermost to innermost in memory.
    Integers order() const;
    /// The size of the buffer that a dense layout needs.
    Dimension bytes() const;

    Layout permuted(const Integers& axes) const;
    Layout sliced(const Slice& slice) const;
    Layout broadcast(const Shape& target) const;
    /// Empty unless the new shape is provably a view of the same memory.
    std::optional<Layout> reshaped(const Shape& target) const;

    /// True if every element has the same address in both, whatever the strides of axes of size 1.
    bool operator==(const Layout& other) const;
};

/// Consecutive indices at a fixed distance in memory.
struct Run {
    Dimension size;
    Dimension stride;
};

/// The axes, outermost first, merged wherever one continues the next. Axes of size 1 vanish.
std::vector<Run> runs_of(const Layout& layout, const Integers& axes);

/// The order [0, 2, 3, ..., 1].
Integers channels_last(std::size_t rank);

/// A stand-in value for cost estimates, which must never decide whether a result is right.
double typical(const Dimension& size);

}  // namespace clarion
