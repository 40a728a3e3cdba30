#include "kernel_selector/addressing.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clarion {

VectorAccess vector_access(const Layout& layout, const Grouping& groups, std::int64_t width) {
    if (width == 1) return VectorAccess::aligned;
    std::vector<Run> runs = runs_of(layout, groups.back());
    if (runs.empty() || (runs.size() == 1 && runs[0].stride == 0)) return VectorAccess::uniform;
    const Run inner = runs.back();
    if (layout.blocking || !is_multiple(inner.size, width)) return VectorAccess::scattered;
    if (inner.stride == 0) return VectorAccess::uniform;

    runs.pop_back();
    for (const Integers& axes : std::span(groups).first(groups.size() - 1))
        for (const Run& run : runs_of(layout, axes)) runs.push_back(run);
    const bool aligned =
        inner.stride == 1 && is_multiple(layout.offset, width) &&
        std::ranges::all_of(runs, [&](const Run& run) { return is_multiple(run.stride, width); });
    return aligned ? VectorAccess::aligned : VectorAccess::scattered;
}

std::int64_t widest_vector(const Layout& layout, const Grouping& groups, std::int64_t limit) {
    while (!is_aligned(layout, groups, limit)) limit /= 2;
    return limit;
}

std::vector<Run> blocked_runs(const Layout& layout, const Integers& axes) {
    const auto [axis, block, interleave] = *layout.blocking;
    if (contains(axes, axis)) {
        require(axes.size() == 1, "a blocked axis needs an index of its own");
        return {{ceil_divide(layout.shape[axis], block), layout.strides[axis]}, {block, interleave}};
    }
    std::vector<Run> runs = runs_of(layout, axes);
    if (interleave == 1 || runs.empty() || runs.back().stride != block) return runs;
    runs.back() = {floor_divide(runs.back().size, interleave), block * interleave};
    runs.push_back({interleave, 1});
    return runs;
}

Integers in_memory_order(const Layout& layout, const Integers& axes) {
    Integers order = layout.order();
    std::erase_if(order, [&](std::int64_t axis) { return !contains(axes, axis); });
    return order;
}

}  // namespace clarion
