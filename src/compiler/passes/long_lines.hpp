#pragma once

// A line is the work of one group, and a few long lines leave most of a GPU idle.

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

}  // namespace clarion
