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

}  // namespace clarion
