#pragma once

#include "core/layout.hpp"

namespace clarion {

/// A kernel sees a tensor through a few indices. Each runs over a group of axes, outermost first.
using Grouping = std::vector<Integers>;

/// How `width` neighbours along the last index, starting at a multiple of `width`, lie in memory.
enum class VectorAccess { aligned, uniform, scattered };

VectorAccess vector_access(const Layout& layout, const Grouping& groups, std::int64_t width);

inline bool is_aligned(const Layout& layout, const Grouping& groups, std::int64_t width) {
    return vector_access(layout, groups, width) == VectorAccess::aligned;
}

/// The largest power of two, up to `limit`, at which the access is aligned.
std::int64_t widest_vector(const Layout& layout, const Grouping& groups, std::int64_t limit);

/// The number of values that an index over these axes takes.
inline Dimension extent(const Shape& shape, const Integers& axes) { return element_count(pick(shape, axes)); }

/// As `runs_of`, for a blocked layout. The place within a block, and that among interleaved neighbours, are
/// runs of their own.
std::vector<Run> blocked_runs(const Layout& layout, const Integers& axes);

/// Those of `axes`, in the order that they have in the layout's memory.
Integers in_memory_order(const Layout& layout, const Integers& axes);

}  // namespace clarion
