#pragma once

// What the kernels share that walk along lines of any element type.

#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

#include <bit>

namespace clarion {

struct LinesParameters {
    Code scalar;
    Size lines, length;
    Literal lanes;

    static constexpr std::string_view file = "irregular/lines.cl";
    static void fields(auto& self, auto&& field) {
        field("SCALAR", self.scalar);
        field("LINES", self.lines);
        field("LENGTH", self.length);
        field("LANES", self.lanes);
    }
};

/// A barrier and a step through local memory, in latencies of a load. As in reduction.cpp.
constexpr double exchange_latencies = 0.4;
constexpr std::int64_t largest_scalar_bytes = 8;

/// The first input, seen as lines along some of its axes, as kernels/irregular/lines.cl describes.
struct Lines {
    Lines(const Problem& node, const Integers& axes)
        : problem(node),
          groups{in_memory_order(node.inputs[0], other_axes(axes, node.inputs[0].shape.size())), axes},
          count(extent(node.inputs[0].shape, groups[0])),
          length(extent(node.inputs[0].shape, axes)),
          scalar(scalar_type(node.inputs[0].element)) {}

    /// `result` is the output's shape with all of the input's axes. `files` are the kernel's own.
    KernelPlan finish(KernelBuilder& builder, const Shape& result, std::int64_t lanes,
                      std::int64_t local_bytes, const auto&... files) const {
        define(builder, result, lanes);
        (builder.include(files), ...);
        const std::int64_t items = items_for_lanes(problem.device, lanes);
        return builder.finish(items, ceil_divide(count, items / lanes), local_bytes);
    }

    /// The kernel's own files follow.
    void define(KernelBuilder& builder, const Shape& result, std::int64_t lanes) const {
        builder.read("input", 0, problem.inputs[0], groups);
        builder.include(LinesParameters{.scalar = scalar, .lines = count, .length = length, .lanes = lanes});
        builder.epilogue({result, {{}, groups[0], groups[1]}}, 1);
    }

    double seconds(std::int64_t lanes, double steps) const {
        return streaming_seconds(problem, typical(count) * lanes, steps);
    }

    /// A CPU runs a group's items one after the other, and pays for each barrier.
    double shared_seconds(std::int64_t lanes, double steps) const {
        return seconds(lanes, steps) * (problem.device.is_cpu && lanes > 1 ? 2 : 1);
    }

    /// The lanes of a group that has a line to itself: all that the device allows, if the line keeps them
    /// busy.
    std::int64_t whole_group(const Dimension& work) const {
        constexpr std::int64_t most_lanes = 1024;
        constexpr double long_work = 1 << 13;
        const bool is_long = !problem.device.is_cpu && (!work.is_constant() || typical(work) >= long_work) &&
                             typical(count) <= problem.device.compute_units;
        return is_long ? std::min<std::int64_t>(most_lanes,
                                                std::bit_floor<std::uint64_t>(problem.device.max_items))
                       : usual_items(problem.device);
    }

    const Problem& problem;
    Grouping groups;
    Dimension count;
    Dimension length;
    std::string scalar;
};

/// Includes kernels/irregular/tickets.cl, which takes a word of local memory. The kernel's own counters
/// follow its TICKET_COUNTERS.
inline void include_tickets(KernelBuilder& builder, std::int64_t own_counters = 0) {
    constexpr std::int64_t two_cache_lines = 64;
    builder.keep_counters(two_cache_lines + own_counters);
    builder.report_faults();
    builder.include("irregular/tickets.cl");
}

}  // namespace clarion
