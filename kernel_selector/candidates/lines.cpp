// Kernels that walk along lines of any element type.

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

#include <array>
#include <bit>
#include <cmath>

namespace clarion {
namespace {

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

struct ReduceParameters {
    Code combine, neutral;
    Literal mean;

    static constexpr std::string_view file = "irregular/reduce.cl";
    static void fields(auto& self, auto&& field) {
        field("COMBINE", self.combine);
        field("NEUTRAL", self.neutral);
        field("MEAN", self.mean);
    }
};

struct CumulateParameters {
    Code combine, neutral;
    Literal exclusive, reverse;

    static constexpr std::string_view file = "irregular/cumulate.cl";
    static void fields(auto& self, auto&& field) {
        field("COMBINE", self.combine);
        field("NEUTRAL", self.neutral);
        field("EXCLUSIVE", self.exclusive);
        field("REVERSE", self.reverse);
    }
};

struct TopParameters {
    Size count;
    Literal largest;

    static constexpr std::string_view file = "irregular/top_indices.cl";
    static void fields(auto& self, auto&& field) {
        field("COUNT", self.count);
        field("LARGEST", self.largest);
    }
};

struct ScatterParameters {
    Size updates;
    Code combine;

    static constexpr std::string_view file = "irregular/scatter.cl";
    static void fields(auto& self, auto&& field) {
        field("UPDATES", self.updates);
        field("COMBINE", self.combine);
    }
};

struct SortParameters {
    Size count;
    Literal largest, is_real, digit_bits;
    Code key_type;

    static constexpr std::string_view file = "irregular/sort.cl";
    static void fields(auto& self, auto&& field) {
        field("COUNT", self.count);
        field("LARGEST", self.largest);
        field("IS_REAL", self.is_real);
        field("DIGIT_BITS", self.digit_bits);
        field("KEY_TYPE", self.key_type);
    }
};

struct ScatterLastParameters {
    Size updates;

    static constexpr std::string_view file = "irregular/scatter_last.cl";
    static void fields(auto& self, auto&& field) { field("UPDATES", self.updates); }
};

struct ScatterPiecesParameters {
    Literal piece;

    static constexpr std::string_view file = "irregular/scatter_pieces.cl";
    static void fields(auto& self, auto&& field) { field("PIECE", self.piece); }
};

/// A barrier and a step through local memory, in latencies of a load. As in reduction.cpp.
constexpr double exchange = 0.4;
constexpr std::int64_t largest_scalar_bytes = 8;

/// The first input, seen as lines along some of its axes, as kernels/irregular/lines.cl describes.
struct Lines {
    Lines(const Problem& node, const Integers& axes)
        : problem(node),
          groups{in_memory_order(node.inputs[0], other_axes(axes, node.inputs[0].shape.size())), axes},
          count(extent(node.inputs[0].shape, groups[0])),
          length(extent(node.inputs[0].shape, axes)) {}

    /// `result` is the output's shape with all of the input's axes.
    KernelPlan finish(KernelBuilder& builder, const auto& parameters, const Shape& result, std::int64_t lanes,
                      std::int64_t local_bytes = 0) const {
        return finish_in_groups(builder, parameters, result, lanes,
                                std::max(lanes, usual_items(problem.device)), local_bytes);
    }

    KernelPlan finish_in_groups(KernelBuilder& builder, const auto& parameters, const Shape& result,
                                std::int64_t lanes, std::int64_t items, std::int64_t local_bytes) const {
        define(builder, parameters, result, lanes);
        return builder.finish(items, ceil_divide(count, items / lanes), local_bytes);
    }

    void define(KernelBuilder& builder, const auto& parameters, const Shape& result,
                std::int64_t lanes) const {
        builder.read("input", 0, problem.inputs[0], groups);
        builder.include(LinesParameters{.scalar = scalar_type(problem.inputs[0].element),
                                        .lines = count,
                                        .length = length,
                                        .lanes = lanes});
        builder.include(parameters);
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
};

std::string extreme_value(ElementType element, bool highest) {
    if (is_real(element)) return highest ? "INFINITY" : "-INFINITY";
    if (element == ElementType::boolean) return highest ? "1" : "0";
    if (to_string(element).starts_with('u')) return highest ? "~0UL" : "0";
    const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(element) - 1);
    return fmt::format("{:#x}UL", highest ? sign - 1 : sign);
}

/// The macro that combines two values, and the value that changes nothing.
std::pair<std::string, std::string> combination_of(Reduction reduction, ElementType element) {
    switch (reduction) {
        case Reduction::product: return {"MULTIPLY", "(SCALAR)1"};
        case Reduction::max: return {"MAXIMUM", "(SCALAR)" + extreme_value(element, false)};
        case Reduction::min: return {"MINIMUM", "(SCALAR)" + extreme_value(element, true)};
        default: return {"ADD", "(SCALAR)0"};
    }
}

Answer offer_top(const Problem& problem, std::int64_t lanes) {
    const auto& top = std::get<TopIndices>(problem.operation.primitive);
    const Lines lines(problem, {top.axis});
    const double share = std::ceil(typical(lines.length) / lanes);
    // Each result takes a round, so a count that is not known yet is priced at its worst.
    constexpr double longest_line = 1e6;
    const double rounds = top.count.is_constant()      ? typical(top.count)
                          : lines.length.is_constant() ? typical(lines.length)
                                                       : longest_line;
    const double steps = share + rounds * (std::ceil(share / lanes) + 2 * std::log2(lanes));
    const auto plan = [&problem, &top, lines, lanes] {
        constexpr std::int64_t entry_bytes = 16;
        KernelBuilder builder(problem, "top_indices");
        return lines.finish(builder, TopParameters{.count = top.count, .largest = top.largest},
                            problem.output.shape, lanes, lanes > 1 ? lanes * entry_bytes : 0);
    };
    return std::vector<Offer>{{fmt::format("lanes={}", lanes), lines.shared_seconds(lanes, steps), plan}};
}

void read_updates(KernelBuilder& builder, const Lines& lines) {
    const Layout& updates = lines.problem.inputs[2];
    builder.read("indices", 1, lines.problem.inputs[1].broadcast(updates.shape), lines.groups);
    builder.read("updates", 2, updates, lines.groups);
}

KernelPlan plan_scatter(const Lines& lines, std::int64_t lanes) {
    const Problem& problem = lines.problem;
    const auto& scatter = std::get<Scatter>(problem.operation.primitive);
    const Layout& updates = problem.inputs[2];
    const bool is_boolean = updates.element == ElementType::boolean;
    const std::array combinations{"REPLACE", is_boolean ? "MAXIMUM" : "ADD", "MULTIPLY", "MAXIMUM",
                                  "MINIMUM"};

    KernelBuilder builder(problem, "scatter");
    read_updates(builder, lines);
    builder.share_partials(lines.count * lines.length * (size_of(updates.element) == 8 ? 2 : 1));
    const ScatterParameters parameters{.updates = updates.shape[scatter.axis],
                                       .combine = combinations.at(static_cast<std::size_t>(scatter.mode))};
    return lines.finish(builder, parameters, problem.output.shape, lanes);
}

KernelBuilder begin_scatter_last(const Lines& lines, const Dimension& updates, std::int64_t lanes) {
    KernelBuilder builder(lines.problem, "scatter_last");
    read_updates(builder, lines);
    builder.share_partials(lines.count * lines.length);
    lines.define(builder, ScatterLastParameters{.updates = updates}, lines.problem.output.shape, lanes);
    return builder;
}

Answer offer_reduce(const Problem& problem, bool shared) {
    const auto& reduce = std::get<Reduce>(problem.operation.primitive);
    const Lines lines(problem, in_memory_order(problem.inputs[0], reduce.axes));
    const auto plan = [&problem, &reduce, lines](std::int64_t lanes) {
        Shape result = problem.inputs[0].shape;
        for (const std::int64_t axis : reduce.axes) result[axis] = 1;
        KernelBuilder builder(problem, "reduce_exact");
        const auto [combine, neutral] = combination_of(reduce.reduction, problem.inputs[0].element);
        const ReduceParameters parameters{
            .combine = combine, .neutral = neutral, .mean = reduce.reduction == Reduction::mean};
        const std::int64_t items = std::max(lanes, usual_items(problem.device));
        return lines.finish(builder, parameters, result, lanes, lanes > 1 ? items * largest_scalar_bytes : 0);
    };
    const double length = typical(lines.length);
    if (!shared) return std::vector<Offer>{{"", lines.seconds(1, length), std::bind_front(plan, 1)}};

    const std::int64_t most = lines.whole_group(lines.length);
    // A line whose length is a symbol may be of any length, and then has all the lanes.
    const std::set<std::int64_t> choices{lines.length.is_constant() ? std::min<std::int64_t>(most, 32) : most,
                                         most};
    return map(choices, [&](std::int64_t lanes) {
        return Offer{fmt::format("lanes={}", lanes),
                     lines.shared_seconds(lanes, std::ceil(length / lanes) + exchange * std::log2(lanes)),
                     std::bind_front(plan, lanes)};
    });
}

Answer offer_cumulate(const Problem& problem, bool shared) {
    constexpr double run = 4;
    const auto& running = std::get<Cumulate>(problem.operation.primitive);
    const Lines lines(problem, {running.axis});
    const std::int64_t lanes = shared ? lines.whole_group(lines.length) : 1;
    const auto plan = [&problem, &running, lines, lanes] {
        KernelBuilder builder(problem, "cumulate");
        const auto [combine, neutral] = combination_of(running.reduction, problem.inputs[0].element);
        const CumulateParameters parameters{.combine = combine,
                                            .neutral = neutral,
                                            .exclusive = running.exclusive,
                                            .reverse = running.reverse};
        return lines.finish(builder, parameters, problem.output.shape, lanes,
                            lanes > 1 ? lanes * largest_scalar_bytes : 0);
    };
    const double length = typical(lines.length);
    if (!shared) return std::vector<Offer>{{"", lines.seconds(1, length), plan}};
    const double round = problem.device.is_cpu ? run : 1 + exchange * std::log2(lanes);
    return std::vector<Offer>{{fmt::format("lanes={}", lanes),
                               lines.shared_seconds(lanes, std::ceil(length / lanes / run) * round), plan}};
}

}  // namespace

Answer reduce_exact(const Problem& problem) { return offer_reduce(problem, false); }
Answer reduce_exact_shared(const Problem& problem) { return offer_reduce(problem, true); }
Answer cumulate(const Problem& problem) { return offer_cumulate(problem, false); }
Answer cumulate_shared(const Problem& problem) { return offer_cumulate(problem, true); }

Answer top_plain(const Problem& problem) { return offer_top(problem, 1); }
Answer top_shared(const Problem& problem) { return offer_top(problem, usual_items(problem.device)); }

Answer top_sort(const Problem& problem) {
    const auto& top = std::get<TopIndices>(problem.operation.primitive);
    const Lines lines(problem, {top.axis});
    const ElementType element = problem.inputs[0].element;
    const std::int64_t key_bytes = std::max<std::int64_t>(size_of(element), 4);
    // Each lane counts its own digits in local memory.
    const std::int64_t digit_bits = problem.device.is_cpu ? 8 : 4;
    const std::int64_t lane_bytes = 4 * ((1 << digit_bits) + 1);
    std::int64_t lanes =
        problem.device.is_cpu ? 1 : std::min<std::int64_t>(lines.whole_group(lines.length), 512);
    while (lanes > 1 && lanes * lane_bytes > problem.device.local_bytes) lanes /= 2;

    const auto plan = [=, &problem, &top] {
        KernelBuilder builder(problem, "sort");
        builder.share_partials(lines.count * lines.length * (key_bytes / 2 + 2));
        const SortParameters parameters{.count = top.count,
                                        .largest = top.largest,
                                        .is_real = is_real(element),
                                        .digit_bits = digit_bits,
                                        .key_type = key_bytes == 8 ? "ulong" : "uint"};
        return lines.finish_in_groups(builder, parameters, problem.output.shape, lanes, lanes,
                                      lanes * lane_bytes);
    };
    // A pass reads the keys twice, and sums the counts.
    const double pass = 2 * std::ceil(typical(lines.length) / lanes) + exchange * (1 << digit_bits);
    return std::vector<Offer>{
        {fmt::format("lanes={}", lanes), lines.seconds(lanes, 8.0 * key_bytes / digit_bits * pass), plan}};
}

Answer scatter_last(const Problem& problem) {
    const auto& scatter = std::get<Scatter>(problem.operation.primitive);
    if (scatter.mode != ScatterMode::replace) return Declined{"it only replaces"};
    const Lines lines(problem, {scatter.axis});
    const Dimension updates = problem.inputs[2].shape[scatter.axis];
    const std::int64_t lanes = lines.whole_group(lines.length + updates);
    const auto plan = [lines, updates, lanes] {
        KernelBuilder builder = begin_scatter_last(lines, updates, lanes);
        builder.include("irregular/scatter_line.cl");
        return builder.finish(lanes, lines.count);
    };
    const double steps = 3 * std::ceil(typical(lines.length) / lanes) + std::ceil(typical(updates) / lanes);
    return std::vector<Offer>{{fmt::format("lanes={}", lanes), lines.shared_seconds(lanes, steps), plan}};
}

Answer scatter_pieces(const Problem& problem) {
    const auto& scatter = std::get<Scatter>(problem.operation.primitive);
    if (scatter.mode != ScatterMode::replace) return Declined{"it only replaces"};
    if (!problem.device.groups_may_wait) return Declined{"the device's groups may not wait for each other"};
    const Lines lines(problem, {scatter.axis});
    const Dimension updates = problem.inputs[2].shape[scatter.axis];
    const std::int64_t lanes = usual_items(problem.device);
    constexpr std::int64_t turns = 16;
    const Dimension tickets =
        lines.count * (2 * ceil_divide(lines.length, turns * lanes) + ceil_divide(updates, turns * lanes));
    const auto plan = [lines, updates, lanes, tickets] {
        constexpr std::int64_t two_cache_lines = 64;
        KernelBuilder builder = begin_scatter_last(lines, updates, lanes);
        builder.keep_counters(two_cache_lines);
        builder.report_faults();
        builder.include(ScatterPiecesParameters{.piece = turns * lanes});
        return builder.finish(lanes, tickets, 4);
    };
    // Each step also draws its ticket, and waits.
    constexpr double least_loads = 3 * (turns + 4);
    const double loads =
        least_loads *
        (1 + typical(tickets) * lanes / (3 * problem.device.compute_units * problem.device.unit_items));
    return std::vector<Offer>{{"", streaming_seconds(problem, lanes, loads), plan}};
}

Answer scatter(const Problem& problem) {
    const std::int64_t axis = std::get<Scatter>(problem.operation.primitive).axis;
    const Lines lines(problem, {axis});
    std::vector<Offer> offers;
    for (std::int64_t lanes = 1; lanes <= usual_items(problem.device); lanes *= 2) {
        // The lanes share the copying, but each looks at every index.
        const double steps =
            2 * std::ceil(typical(lines.length) / lanes) + typical(problem.inputs[2].shape[axis]);
        offers.push_back({fmt::format("lanes={}", lanes), lines.seconds(lanes, steps),
                          [lines, lanes] { return plan_scatter(lines, lanes); }});
    }
    return offers;
}

}  // namespace clarion
