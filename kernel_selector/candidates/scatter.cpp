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
        KernelBuilder builder = begin_scatter_last(lines, updates, lanes);
        include_tickets(builder);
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
