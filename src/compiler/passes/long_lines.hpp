#pragma once

// A line is the work of one group, and a few long lines leave most of a GPU idle.

#include "compiler/passes/rewriting.hpp"
#include "core/layout.hpp"
#include "core/shape.hpp"
#include "core/utility.hpp"

namespace clarion {

/// Below this, one group is done before further launches would be.
constexpr double long_line = 1 << 14;

inline bool has_few_long_lines(const Shape& shape, const Integers& axes) {
    // More lines than this fill any device themselves.
    constexpr double many_lines = 2048;
    const auto extent_of = [&](const Integers& some) { return typical(element_count(pick(shape, some))); };
    return extent_of(axes) >= long_line && extent_of(other_axes(axes, shape.size())) <= many_lines;
}

/// For work that takes many steps when it is spread. One group of an H200 ranks such a line in 30 us.
inline bool has_very_long_lines(const Shape& shape, std::int64_t axis) {
    constexpr double most_lines = 64, shortest_line = 1 << 18;
    const double lines = typical(element_count(pick(shape, other_axes({axis}, shape.size()))));
    return shape[axis].is_constant() && typical(shape[axis]) >= shortest_line && lines > 0 &&
           lines <= most_lines;
}

constexpr std::int64_t usual_piece = 4096;

/// Sees an axis as pieces, and the place in each.
inline Result& in_pieces(Rewriter& rewriter, Result& line, std::int64_t axis, std::int64_t piece) {
    Shape shape = line.shape();
    shape[axis] = floor_divide(shape[axis], piece);
    shape.insert(shape.begin() + axis + 1, piece);
    return rewriter.reshape(line, shape);
}

}  // namespace clarion
