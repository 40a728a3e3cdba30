// Scatters along a line.

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "kernel_selector/candidates/lines.hpp"

#include <array>
#include <cmath>

namespace clarion {
namespace {

struct ScatterParameters {
    Size updates;
    Code combine;

    static constexpr std::string_view file = "irregular/scatter.cl";
    static void fields(auto& self, auto&& field) {
        field("UPDATES", self.updates);
        field("COMBINE", self.combine);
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

struct ScatterBinsParameters {
    Literal piece, bin, bins, spare_pieces;

    static constexpr std::string_view file = "irregular/scatter_bins.cl";
    static void fields(auto& self, auto&& field) {
        field("PIECE", self.piece);
        field("BIN", self.bin);
        field("BINS", self.bins);
        field("SPARE_PIECES", self.spare_pieces);
    }
};

/// Each update of a single line makes two accesses to a scattered place. On an H100, each takes as long as
/// streaming a sector would.
double scattered_seconds(const Lines& lines, const Dimension& updates) {
    constexpr double sector_bytes = 32;
    const DeviceProfile& device = lines.problem.device;
    return device.is_cpu || lines.count != 1 ? 0
                                             : seconds_of_bytes(device, 2 * sector_bytes * typical(updates));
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
    return lines.finish(builder, problem.output.shape, lanes, 0, parameters);
}

KernelBuilder begin_scatter_last(const Lines& lines, const Dimension& updates, std::int64_t lanes,
                                 const Dimension& partials) {
    KernelBuilder builder(lines.problem, "scatter_last");
    read_updates(builder, lines);
    builder.share_partials(partials);
    lines.define(builder, lines.problem.output.shape, lanes);
    builder.include(ScatterLastParameters{.updates = updates});
    return builder;
}

}  // namespace

Answer scatter_last(const Problem& problem) {
    const auto& scatter = std::get<Scatter>(problem.operation.primitive);
    if (scatter.mode != ScatterMode::replace) return Declined{"it only replaces"};
    const Lines lines(problem, {scatter.axis});
    const Dimension updates = problem.inputs[2].shape[scatter.axis];
    const std::int64_t lanes = lines.whole_group(lines.length + updates);
    const auto plan = [lines, updates, lanes] {
        KernelBuilder builder = begin_scatter_last(lines, updates, lanes, lines.count * lines.length);
        builder.include("irregular/scatter_line.cl");
        return builder.finish(lanes, lines.count);
    };
    const double steps = 3 * std::ceil(typical(lines.length) / lanes) + std::ceil(typical(updates) / lanes);
    return std::vector<Offer>{{fmt::format("lanes={}", lanes),
                               lines.shared_seconds(lanes, steps) + scattered_seconds(lines, updates), plan}};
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
        KernelBuilder builder = begin_scatter_last(lines, updates, lanes, lines.count * lines.length);
        include_tickets(builder);
        builder.include(ScatterPiecesParameters{.piece = turns * lanes});
        return builder.finish(lanes, tickets, 4);
    };
    // Each step also draws its ticket, and waits.
    constexpr double least_loads = 3 * (turns + 4);
    const double loads =
        least_loads *
        (1 + typical(tickets) * lanes / (3 * problem.device.compute_units * problem.device.unit_items));
    return std::vector<Offer>{
        {"", streaming_seconds(problem, lanes, loads) + scattered_seconds(lines, updates), plan}};
}

Answer scatter_bins(const Problem& problem) {
    constexpr std::int64_t lanes = 512, sorted_bytes = 64 << 10, most_bins = 2048;
    const DeviceProfile& device = problem.device;
    const auto& scatter = std::get<Scatter>(problem.operation.primitive);
    if (scatter.mode != ScatterMode::replace) return Declined{"it only replaces"};
    if (!device.groups_may_wait) return Declined{"the device's groups may not wait for each other"};
    const Lines lines(problem, {scatter.axis});
    const Dimension updates = problem.inputs[2].shape[scatter.axis];
    if (lines.count != 1 || !lines.length.is_constant() || !updates.is_constant() || updates == 0 ||
        updates.value() > lines.length.value())
        return Declined{"it takes one line of a known length, with at most as many updates"};

    const std::int64_t word_bytes = std::max<std::int64_t>(size_of(problem.inputs[0].element), 4);
    const std::int64_t piece = sorted_bytes / (2 * word_bytes), bin = 2 * piece;
    const std::int64_t bins = ceil_divide(lines.length.value(), bin);
    const std::int64_t local_bytes = 32 + sorted_bytes + std::max(8 * bins, bin / 8);
    if (bins > most_bins) return Declined{"a piece would have too few updates for each bin"};
    if (local_bytes > most_local_bytes(device)) return Declined{"no piece fits the device's local memory"};

    const auto plan = [=, &device] {
        constexpr std::int64_t resident = 2, cache_line = 32;
        const std::int64_t spare_pieces = resident * device.compute_units;
        KernelBuilder builder = begin_scatter_last(lines, updates, lanes, bins * bin * word_bytes / 2);
        include_tickets(builder, cache_line + bins);
        builder.include(
            ScatterBinsParameters{.piece = piece, .bin = bin, .bins = bins, .spare_pieces = spare_pieces});
        KernelPlan result =
            builder.finish(lanes, ceil_divide(updates, piece) + bins + 3 * spare_pieces, local_bytes);
        result.source.resident_groups = resident;
        return result;
    };
    // Each entry is written and read. Counted: the loads, barriers and waits on the way of one.
    constexpr double latencies = 60;
    return std::vector<Offer>{{"",
                               streaming_seconds(problem, lanes, latencies) +
                                   seconds_of_bytes(device, 4 * word_bytes * typical(updates)),
                               plan}};
}

Answer scatter(const Problem& problem) {
    const std::int64_t axis = std::get<Scatter>(problem.operation.primitive).axis;
    const Lines lines(problem, {axis});
    std::vector<Offer> offers;
    for (std::int64_t lanes = 1; lanes <= usual_items(problem.device); lanes *= 2) {
        // The lanes share the copying, but each looks at every index.
        const double steps =
            2 * std::ceil(typical(lines.length) / lanes) + typical(problem.inputs[2].shape[axis]);
        offers.push_back(
            {fmt::format("lanes={}", lanes),
             lines.seconds(lanes, steps) + scattered_seconds(lines, problem.inputs[2].shape[axis]),
             [lines, lanes] { return plan_scatter(lines, lanes); }});
    }
    return offers;
}

}  // namespace clarion
