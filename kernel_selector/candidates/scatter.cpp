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

struct ScatterNotesParameters {
    Size updates;
    Code combine;
    Literal words, passes, across;

    static constexpr std::string_view file = "irregular/scatter_notes.cl";
    static void fields(auto& self, auto&& field) {
        field("UPDATES", self.updates);
        field("COMBINE", self.combine);
        field("WORDS", self.words);
        field("PASSES", self.passes);
        field("ACROSS", self.across);
    }
};

struct ScatterBestParameters {
    Literal extreme;

    static constexpr std::string_view file = "irregular/scatter_best.cl";
    static void fields(auto& self, auto&& field) { field("EXTREME", self.extreme); }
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

/// A scatter's lines, and what scatter_notes.cl needs for it.
struct Scattering {
    explicit Scattering(const Problem& problem)
        : Scattering(problem, std::get<Scatter>(problem.operation.primitive)) {}

    Scattering(const Problem& problem, const Scatter& scatter)
        : lines(problem, {scatter.axis}),
          updates(problem.inputs[2].shape[scatter.axis]),
          element(problem.inputs[2].element),
          mode(scatter.mode == ScatterMode::add && element == ElementType::boolean ? ScatterMode::max
                                                                                   : scatter.mode) {}

    std::string combination() const {
        constexpr std::array names{"REPLACE", "ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"};
        return names.at(static_cast<std::size_t>(mode));
    }

    /// Of an element as kernels compute with it.
    std::int64_t element_words() const { return size_of(element) == 8 ? 2 : 1; }
    /// No atomics give a product or a sum of f64 that is the same in any order.
    bool keeps_order() const {
        return mode == ScatterMode::multiply || (mode == ScatterMode::add && element == ElementType::f64);
    }
    bool sums() const { return mode == ScatterMode::add && !keeps_order(); }
    bool adds_floats() const { return sums() && is_float(element); }
    std::int64_t note_words() const { return adds_floats() ? 3 : sums() ? element_words() : 1; }
    std::int64_t passes() const { return adds_floats() ? 2 : 1; }
    std::int64_t steps() const { return passes() + 2; }

    /// The loads for the result of a place with its share of the updates. A list is walked for each bit.
    double result_loads() const {
        if (!keeps_order()) return 1;
        const double share = typical(updates) / std::max(typical(lines.length), 1.0);
        return 2 + (share > 1 ? std::min(share * std::log2(typical(updates)), typical(updates)) : share);
    }

    std::optional<Declined> objection_to_tickets() const {
        if (!lines.problem.device.groups_may_wait)
            return Declined{"the device's groups may not wait for each other"};
        return {};
    }

    bool are_lines_side_by_side() const {
        const std::vector<Run> runs = runs_of(lines.problem.inputs[2], lines.groups[0]);
        return !runs.empty() && runs.back().stride == 1;
    }

    /// A single line's updates each make an access to a scattered place in each pass, and one more. On an
    /// H100, each takes as long as streaming a sector would.
    double scattered_seconds() const {
        constexpr double sector_bytes = 32;
        const DeviceProfile& device = lines.problem.device;
        if (device.is_cpu || lines.count != 1) return 0;
        return seconds_of_bytes(device, (passes() + 1) * sector_bytes * typical(updates));
    }

    KernelBuilder begin(std::string family, const Dimension& partials) const {
        const Problem& problem = lines.problem;
        KernelBuilder builder(problem, std::move(family));
        builder.read("indices", 1, problem.inputs[1].broadcast(problem.inputs[2].shape), lines.groups);
        builder.read("updates", 2, problem.inputs[2], lines.groups);
        builder.share_partials(partials);
        return builder;
    }

    /// Includes the files up to scatter_steps.cl.
    KernelBuilder begin_steps(std::int64_t lanes, bool is_across, const Dimension& least_partials = 0) const {
        const Dimension line_words = lines.length * note_words() + (keeps_order() ? updates : 0);
        KernelBuilder builder = begin("scatter_steps", max(lines.count * line_words, least_partials));
        lines.define(builder, lines.problem.output.shape, lanes);
        builder.include(ScatterNotesParameters{.updates = updates,
                                               .combine = combination(),
                                               .words = note_words(),
                                               .passes = passes(),
                                               .across = is_across});
        if (keeps_order())
            builder.include("irregular/scatter_list.cl");
        else if (sums())
            builder.include("irregular/scatter_sum.cl");
        else
            builder.include(ScatterBestParameters{.extreme = mode == ScatterMode::max   ? 1
                                                             : mode == ScatterMode::min ? -1
                                                                                        : 0});
        builder.include("irregular/scatter_steps.cl");
        return builder;
    }

    Lines lines;
    Dimension updates;
    ElementType element;
    ScatterMode mode;
};

}  // namespace

Answer scatter(const Problem& problem) {
    const Scattering scattering(problem);
    const Lines& lines = scattering.lines;
    const auto plan = [scattering](std::int64_t lanes) {
        const Lines& own = scattering.lines;
        KernelBuilder builder =
            scattering.begin("scatter", own.count * own.length * scattering.element_words());
        return own.finish(
            builder, own.problem.output.shape, lanes, 0,
            ScatterParameters{.updates = scattering.updates, .combine = scattering.combination()});
    };
    std::vector<Offer> offers;
    for (std::int64_t lanes = 1; lanes <= usual_items(problem.device); lanes *= 2) {
        // The lanes share the copying, but each looks at every index.
        const double steps = 2 * std::ceil(typical(lines.length) / lanes) + typical(scattering.updates);
        offers.push_back({fmt::format("lanes={}", lanes),
                          lines.seconds(lanes, steps) + scattering.scattered_seconds(),
                          std::bind_front(plan, lanes)});
    }
    return offers;
}

Answer scatter_line(const Problem& problem) {
    const Scattering scattering(problem);
    const Lines& lines = scattering.lines;
    const std::int64_t lanes = lines.whole_group(lines.length + scattering.updates);
    const auto plan = [scattering, lanes] {
        KernelBuilder builder = scattering.begin_steps(lanes, false);
        builder.include("irregular/scatter_line.cl");
        return builder.finish(lanes, scattering.lines.count);
    };
    const double steps = (2 + scattering.result_loads()) * std::ceil(typical(lines.length) / lanes) +
                         scattering.note_words() * std::ceil(typical(scattering.updates) / lanes);
    return std::vector<Offer>{{fmt::format("lanes={}", lanes),
                               lines.shared_seconds(lanes, steps) + scattering.scattered_seconds(), plan}};
}

Answer scatter_pieces(const Problem& problem) {
    const Scattering scattering(problem);
    if (const auto objection = scattering.objection_to_tickets()) return *objection;
    const Lines& lines = scattering.lines;
    const std::int64_t lanes = usual_items(problem.device);
    constexpr std::int64_t turns = 16;
    const bool is_across = scattering.are_lines_side_by_side();
    const auto pieces_of = [&](const Dimension& length) {
        return is_across ? ceil_divide(lines.count * length, turns * lanes)
                         : lines.count * ceil_divide(length, turns * lanes);
    };
    const Dimension tickets =
        2 * pieces_of(lines.length) + scattering.passes() * pieces_of(scattering.updates);
    const auto plan = [scattering, lanes, is_across, tickets] {
        KernelBuilder builder = scattering.begin_steps(lanes, is_across);
        include_tickets(builder);
        builder.include(ScatterPiecesParameters{.piece = turns * lanes});
        return builder.finish(lanes, tickets, 4);
    };
    // Each step also draws its ticket, and waits.
    const double waves =
        typical(tickets) * lanes / (problem.device.compute_units * problem.device.unit_items);
    const double loads = (turns + 4) * (scattering.steps() + waves) + turns * (scattering.result_loads() - 1);
    return std::vector<Offer>{
        {"", streaming_seconds(problem, lanes, loads) + scattering.scattered_seconds(), plan}};
}

Answer scatter_bins(const Problem& problem) {
    constexpr std::int64_t lanes = 512, sorted_bytes = 64 << 10, most_bins = 2048;
    const DeviceProfile& device = problem.device;
    const Scattering scattering(problem);
    if (const auto objection = scattering.objection_to_tickets()) return *objection;
    const Dimension& length = scattering.lines.length;
    const Dimension& updates = scattering.updates;
    if (scattering.lines.count != 1 || !length.is_constant() || !updates.is_constant() || updates == 0 ||
        updates.value() > length.value())
        return Declined{"it takes one line of a known length, with at most as many updates"};

    const std::int64_t entry_bytes = 8 * scattering.element_words();
    const std::int64_t piece = sorted_bytes / entry_bytes, bin = 2 * piece;
    const std::int64_t bins = ceil_divide(length.value(), bin);
    const std::int64_t local_bytes = 32 + sorted_bytes + std::max(8 * bins, bin / 8);
    if (bins > most_bins) return Declined{"a piece would have too few updates for each bin"};
    if (local_bytes > most_local_bytes(device)) return Declined{"no piece fits the device's local memory"};

    const auto plan = [=, &device] {
        constexpr std::int64_t cache_line = 32, registers = 64;
        const std::int64_t resident = resident_groups(device, lanes, registers, local_bytes);
        const std::int64_t spare_pieces = resident * device.compute_units;
        KernelBuilder builder = scattering.begin_steps(lanes, false, bins * bin * entry_bytes / 4);
        include_tickets(builder, cache_line + bins);
        builder.include(
            ScatterBinsParameters{.piece = piece, .bin = bin, .bins = bins, .spare_pieces = spare_pieces});
        const Dimension tickets =
            ceil_divide(scattering.updates, piece) + bins + scattering.steps() * spare_pieces;
        KernelPlan result = builder.finish(lanes, tickets, local_bytes);
        result.source.resident_groups = resident;
        return result;
    };
    // Each entry is written and read. Counted: the loads, barriers and waits on the way of one.
    constexpr double latencies = 60;
    return std::vector<Offer>{{"",
                               streaming_seconds(problem, lanes, latencies) +
                                   seconds_of_bytes(device, 2 * entry_bytes * typical(updates)),
                               plan}};
}

}  // namespace clarion
