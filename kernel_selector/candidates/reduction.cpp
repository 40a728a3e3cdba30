// Reductions and normalisations. In the plain kernels an item takes a whole row; in the shared ones
// several lanes do.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

#include <cmath>

namespace clarion {
namespace {

/// The work of a kernel: `vectors` independent rows, each of `steps` loads.
struct Rows {
    double vectors;
    double steps;
    /// Neighbouring rows lie side by side in memory.
    bool is_across = false;
};

double estimate(const Problem& problem, const Rows& rows, std::int64_t lanes) {
    const double turns = std::ceil(rows.steps / lanes);
    const double exchanges = std::log2(lanes) * (lanes > 32 ? 0.4 : 0.1);
    if (rows.is_across && !problem.device.is_cpu) {
        // Many lanes leave a group few neighbouring rows, and so only a part of each cache line.
        const double waste = std::max(1.0, 4.0 * lanes / usual_items(problem.device));
        return streaming_seconds(problem, rows.vectors * lanes, turns / 8 + exchanges) +
               (waste - 1) * memory_seconds(problem);
    }
    // Few lanes leave a GPU's loads uncoalesced, and many spend their time on exchanges.
    const double waste = problem.device.is_cpu ? lanes : std::max(1.0, std::min(8.0, rows.steps) / lanes);
    return streaming_seconds(problem, rows.vectors * lanes, turns / 2 + exchanges) * waste;
}

/// An offer for each number of lanes: 1, or else the powers of two above it.
Answer offer_lanes(const Problem& problem, Rows rows, bool shared,
                   const std::function<KernelPlan(std::int64_t)>& plan) {
    const std::int64_t most = shared ? usual_items(problem.device) : 1;
    std::vector<Offer> offers;
    for (std::int64_t lanes = shared ? 2 : 1; lanes <= most; lanes *= 2) {
        offers.push_back({fmt::format("lanes={}", lanes), estimate(problem, rows, lanes),
                          [plan, lanes] { return plan(lanes); }});
    }
    if (offers.empty()) return Declined{"the device has no work-groups"};
    return offers;
}

/// Cuts an item's loads into equal batches that fit in a GPU's registers.
std::int64_t loads_at_once(const Problem& problem, double loads) {
    constexpr double most_loads = 13;
    if (problem.device.is_cpu || loads <= 1) return 1;
    return static_cast<std::int64_t>(std::ceil(loads / std::ceil(loads / most_loads)));
}

void define_reduction(KernelBuilder& builder, Reduction reduction) {
    const auto define = [&](std::string_view combine, float neutral) {
        builder.define("COMBINE", combine);
        builder.number("NEUTRAL", neutral);
    };
    switch (reduction) {
        case Reduction::sum:
        case Reduction::mean: define("ADD", 0); break;
        case Reduction::product: define("MULTIPLY", 1); break;
        case Reduction::max: define("LARGER", -INFINITY); break;
        case Reduction::min: define("SMALLER", INFINITY); break;
    }
    builder.constant("MEAN", reduction == Reduction::mean);
}

Answer offer_reduce(const Problem& problem, bool shared) {
    const auto& reduce = std::get<Reduce>(problem.operation.primitive);
    const Layout& input = problem.inputs[0];
    const Integers reduced = in_memory_order(input, reduce.axes);
    const Integers kept = in_memory_order(input, other_axes(reduce.axes, input.shape.size()));
    const std::int64_t width = widest_vector(input, {reduced, kept}, usual_width(problem));
    const Dimension vectors = floor_divide(extent(input.shape, kept), width);
    const std::vector<Run> kept_runs = runs_of(input, kept);
    const bool is_across = !kept_runs.empty() && kept_runs.back().stride == 1;

    const auto plan = [&problem, &reduce, &input, reduced, kept, width, vectors,
                       is_across](std::int64_t lanes) {
        const std::int64_t items = usual_items(problem.device);
        ResultSpace space{input.shape, {{}, {}, kept}};
        for (const std::int64_t axis : reduced) space.shape[axis] = 1;

        KernelBuilder builder(problem, "reduce");
        builder.read("input", 0, input, {reduced, kept});
        builder.size("REDUCED", extent(input.shape, reduced));
        builder.size("KEPT", extent(input.shape, kept));
        builder.constant("LANES", lanes);
        builder.constant("LOADS", loads_at_once(problem, typical(extent(input.shape, reduced)) / lanes));
        builder.constant("ACROSS_KEPT", is_across);
        define_reduction(builder, reduce.reduction);
        builder.epilogue(space, width);
        return builder.finish({"reduction/reduce.cl"}, items, ceil_divide(vectors, items / lanes),
                              lanes > 1 ? items * width * 4 : 0);
    };
    return offer_lanes(problem, {typical(vectors), typical(extent(input.shape, reduced)), is_across}, shared,
                       plan);
}

/// True if a stage's operands are all weights, and few enough for an item to hold its share.
bool can_preload(const Problem& problem, const Dimension& columns, std::int64_t columns_per_turn) {
    return problem.in_chain && columns.is_constant() && columns.value() <= 4 * columns_per_turn &&
           std::all_of(problem.packable.begin() + 1, problem.packable.end(), std::identity());
}

Answer offer_rows(const Problem& problem, bool shared) {
    const auto* normalize = std::get_if<Normalize>(&problem.operation.primitive);
    const Integers axes =
        normalize ? normalize->axes : Integers{std::get<Softmax>(problem.operation.primitive).axis};
    const Layout& input = problem.inputs[0];
    const Grouping groups{in_memory_order(input, other_axes(axes, input.shape.size())),
                          in_memory_order(input, axes)};
    const std::int64_t width = widest_vector(input, groups, usual_width(problem));
    const Dimension rows = extent(input.shape, groups[0]);
    const Dimension columns = extent(input.shape, groups[1]);

    const auto plan = [&problem, normalize, &input, groups, width, rows, columns](std::int64_t lanes) {
        const std::int64_t items = usual_items(problem.device);
        // Unrolled, the later passes find a short row still in registers.
        const bool is_short = columns.is_constant() && columns.value() <= 6 * lanes * width;
        KernelBuilder builder(problem, normalize ? "normalize" : "softmax");
        builder.read("input", 0, input, groups);
        builder.size("ROWS", rows);
        builder.size("COLUMNS", columns);
        builder.constant("LANES", lanes);
        builder.define("COLUMN_LOOP", is_short && problem.specialize ? "UNROLL" : "");
        if (normalize) builder.number("EPSILON", normalize->epsilon);
        const bool preloads = normalize && can_preload(problem, columns, lanes * width);
        builder.constant("PRELOADS_OPERANDS", preloads);
        builder.epilogue({input.shape, {{}, groups[0], groups[1]}}, width);
        KernelPlan result = builder.finish(
            {"reduction/rows.cl", normalize ? "reduction/normalize.cl" : "reduction/softmax.cl"}, items,
            ceil_divide(rows, items / lanes), lanes > 1 ? items * 4 : 0);
        result.source.awaits_inputs = preloads;
        return result;
    };
    return offer_lanes(problem, {typical(rows), typical(columns) / width}, shared, plan);
}

}  // namespace

Answer reduce_plain(const Problem& problem) { return offer_reduce(problem, false); }
Answer reduce_shared(const Problem& problem) { return offer_reduce(problem, true); }
Answer rows_plain(const Problem& problem) { return offer_rows(problem, false); }
Answer rows_shared(const Problem& problem) { return offer_rows(problem, true); }

}  // namespace clarion
