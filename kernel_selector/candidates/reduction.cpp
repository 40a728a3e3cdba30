// Reductions and normalisations. In the plain kernels an item takes a whole row; in the shared ones
// several lanes do.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

#include <cmath>

namespace clarion {
namespace {

struct ShuffleParameters {
    Literal sub_group;

    static constexpr std::string_view file = "reduction/shuffle.cl";
    static void fields(auto& self, auto&& field) { field("SUB_GROUP", self.sub_group); }
};

struct LanesParameters {
    Size reduced, kept;
    Literal lanes, loads, run, across_kept;
    Code combine;

    static constexpr std::string_view file = "reduction/lanes.cl";
    static void fields(auto& self, auto&& field) {
        field("REDUCED", self.reduced);
        field("KEPT", self.kept);
        field("LANES", self.lanes);
        field("LOADS", self.loads);
        field("RUN", self.run);
        field("ACROSS_KEPT", self.across_kept);
        field("COMBINE", self.combine);
    }
};

struct ReduceParameters {
    Literal mean, squares, has_centers;
    Number neutral;

    static constexpr std::string_view file = "reduction/reduce.cl";
    static void fields(auto& self, auto&& field) {
        field("MEAN", self.mean);
        field("SQUARES", self.squares);
        field("HAS_CENTERS", self.has_centers);
        field("NEUTRAL", self.neutral);
    }
};

struct MomentsParameters {
    Size pieces;
    Literal has_variances;

    static constexpr std::string_view file = "reduction/moments.cl";
    static void fields(auto& self, auto&& field) {
        field("PIECES", self.pieces);
        field("HAS_VARIANCES", self.has_variances);
    }
};

struct RowsParameters {
    Size rows, columns;
    Literal lanes, interleave, is_short;
    Code long_loop;

    static constexpr std::string_view file = "reduction/rows.cl";
    static void fields(auto& self, auto&& field) {
        field("ROWS", self.rows);
        field("COLUMNS", self.columns);
        field("LANES", self.lanes);
        field("INTERLEAVE", self.interleave);
        field("IS_SHORT", self.is_short);
        field("LONG_LOOP", self.long_loop);
    }
};

struct NormalizeParameters {
    Number epsilon;
    Literal centers, preloads_operands;

    static constexpr std::string_view file = "reduction/normalize.cl";
    static void fields(auto& self, auto&& field) {
        field("EPSILON", self.epsilon);
        field("CENTERS", self.centers);
        field("PRELOADS_OPERANDS", self.preloads_operands);
    }
};

/// Where the compiler could choose among several sizes of sub-groups, it is held to one that all of Intel's
/// have.
void include_shuffles(KernelBuilder& builder, std::int64_t lanes) {
    const DeviceProfile& device = builder.problem().device;
    const Integers& sizes = device.sub_group_sizes;
    const std::int64_t size = sizes.size() == 1 ? sizes.front() : 16;
    const bool shuffles = device.has_shuffles && lanes > 1 && size <= usual_items(device);
    if (shuffles && sizes.size() > 1) builder.require_sub_groups(size);
    builder.include(ShuffleParameters{.sub_group = shuffles ? size : 1});
}

/// The least that a GPU fetches.
constexpr double sector_bytes = 32;

/// The work of a kernel: `vectors` independent rows, each of `steps` loads.
struct Rows {
    double vectors;
    double steps;
    double load_bytes;
    /// Neighbouring rows lie side by side in memory.
    bool is_across = false;
    /// A row is so short that a GPU fetches all of it with its first load.
    bool is_brief = false;
    /// A lane that takes more than so many steps reads them again in each of three passes.
    double held_steps = INFINITY;
};

/// The costs of these kernels, in latencies of a load. All are fitted.
namespace cost {
/// One step of combining the lanes, by a shuffle within a warp and through local memory beyond it.
constexpr double warp_lanes = 32;
constexpr double shuffle = 0.1;
constexpr double barrier = 0.4;
/// The loads that overlap, along a row and across rows.
constexpr double loads_along = 2;
constexpr double loads_across = 8;
/// The neighbouring vectors that use up what a GPU fetches, along a row and across rows.
constexpr double coalesced_along = 8;
constexpr double coalesced_across = 4;
}  // namespace cost

double estimate(const Problem& problem, const Rows& rows, std::int64_t lanes) {
    const double steps = std::ceil(rows.steps / lanes), turns = steps * (steps > rows.held_steps ? 3 : 1);
    const double exchanges = std::log2(lanes) * (lanes > cost::warp_lanes ? cost::barrier : cost::shuffle);
    if (rows.is_across && !problem.device.is_cpu) {
        // Many lanes leave a group few neighbouring rows, and so only a part of each cache line.
        const double waste =
            std::max(1.0, cost::coalesced_across * lanes / items_for_lanes(problem.device, lanes));
        return streaming_seconds(problem, rows.vectors * lanes, turns / cost::loads_across + exchanges) +
               (waste - 1) * memory_seconds(problem);
    }
    // Few lanes leave a GPU's loads uncoalesced, and many spend their time on exchanges.
    const double neighbours = std::max(cost::coalesced_along, 2 * sector_bytes / rows.load_bytes);
    const double coalescing = rows.is_brief ? 1 : std::min(neighbours, rows.steps);
    const double waste = problem.device.is_cpu ? lanes : std::max(1.0, coalescing / lanes);
    return streaming_seconds(problem, rows.vectors * lanes, turns / cost::loads_along + exchanges) * waste;
}

/// An offer for each number of lanes: 1, or else the powers of two above it up to `most`. Provisional kernels
/// skip some.
Answer offer_lanes(const Problem& problem, Rows rows, bool shared, std::int64_t most,
                   const std::function<KernelPlan(std::int64_t)>& plan) {
    std::vector<Offer> offers;
    for (std::int64_t lanes = shared ? 2 : 1; lanes <= (shared ? most : 1);
         lanes *= problem.is_provisional ? 4 : 2) {
        offers.push_back({fmt::format("lanes={}", lanes), estimate(problem, rows, lanes),
                          [plan, lanes] { return plan(lanes); }});
    }
    if (offers.empty()) return Declined{"the device has no work-groups"};
    return offers;
}

/// Cuts an item's loads into equal batches that fit in a GPU's registers.
std::int64_t loads_at_once(const Problem& problem, double loads) {
    constexpr double most_loads = 13;
    if (problem.is_provisional) return 4;
    if (problem.device.is_cpu || loads <= 1) return 1;
    return static_cast<std::int64_t>(std::ceil(loads / std::ceil(loads / most_loads)));
}

/// The macro that combines two values, and the value that changes nothing.
std::pair<std::string, float> combination_of(Reduction reduction) {
    switch (reduction) {
        case Reduction::product: return {"MULTIPLY", 1};
        case Reduction::max: return {"LARGER", -INFINITY};
        case Reduction::min: return {"SMALLER", INFINITY};
        default: return {"ADD", 0};
    }
}

/// Includes the file that follows lanes.cl. `result` is the output's shape with all of the input's axes.
void include_reduction(KernelBuilder& builder, const Shape& result, const Grouping& groups) {
    const Problem& problem = builder.problem();
    const Operation& operation = problem.operation;
    const bool has_second = operation.arity == 2;
    if (operation.moment_pieces > 0) {
        if (has_second) builder.read("variances", 1, problem.inputs[1], groups);
        return builder.include(
            MomentsParameters{.pieces = operation.moment_pieces, .has_variances = has_second});
    }
    const Reduction reduction = std::get<Reduce>(operation.primitive).reduction;
    if (has_second) builder.read("centers", 1, problem.inputs[1].broadcast(result), {groups[1]});
    builder.include(ReduceParameters{.mean = reduction == Reduction::mean,
                                     .squares = operation.squares,
                                     .has_centers = has_second,
                                     .neutral = combination_of(reduction).second});
}

Answer offer_reduce(const Problem& problem, bool shared) {
    const auto& reduce = std::get<Reduce>(problem.operation.primitive);
    const Layout& input = problem.inputs[0];
    const bool takes_moments = problem.operation.moment_pieces > 0;
    const std::int64_t pieces = takes_moments ? problem.operation.moment_pieces : 1;
    const Integers reduced = in_memory_order(input, reduce.axes);
    const Integers kept = in_memory_order(input, other_axes(reduce.axes, input.shape.size()));
    const auto widest = [&](const Grouping& groups, std::int64_t limit) {
        for (const Layout& each :
             std::span(problem.inputs).first(takes_moments ? problem.operation.arity : 1))
            limit = widest_vector(each, groups, limit);
        return limit;
    };
    const std::int64_t width = widest({reduced, kept}, usual_width(problem));
    const Dimension vectors = floor_divide(extent(input.shape, kept), width);
    const std::vector<Run> kept_runs = runs_of(input, kept);
    const bool is_across = !kept_runs.empty() && kept_runs.back().stride == 1;
    const std::int64_t longest_run =
        problem.device.is_cpu ? 16 : 16 / std::max<std::int64_t>(size_of(input.element), 2);
    const std::int64_t run = width == 1 && problem.specialize ? widest({kept, reduced}, longest_run) : 1;
    const double loads = typical(extent(input.shape, reduced)) / run / pieces;

    const auto plan = [=, &problem, &reduce, &input](std::int64_t lanes) {
        const std::int64_t items = usual_items(problem.device);
        ResultSpace space{input.shape, {{}, {}, kept}};
        for (const std::int64_t axis : reduced) space.shape[axis] = 1;
        if (takes_moments) space = {problem.output.shape, {{}, {reduce.axes[0]}, kept}};

        KernelBuilder builder(problem, "reduce");
        if (width * run >= 16 || problem.is_provisional) builder.spare_builds();
        builder.read("input", 0, input, {reduced, kept});
        include_shuffles(builder, lanes);
        builder.include(LanesParameters{.reduced = extent(input.shape, reduced),
                                        .kept = extent(input.shape, kept),
                                        .lanes = lanes,
                                        .loads = loads_at_once(problem, loads / lanes),
                                        .run = run,
                                        .across_kept = is_across,
                                        .combine = combination_of(reduce.reduction).first});
        include_reduction(builder, space.shape, {reduced, kept});
        builder.epilogue(space, width);
        return builder.finish(items, ceil_divide(vectors, items / lanes) * pieces,
                              lanes > 1 ? items * width * (takes_moments ? 8 : 4) : 0);
    };
    const bool is_brief = loads * run * size_of(input.element) <= sector_bytes;
    const double load_bytes = width * run * size_of(input.element);
    return offer_lanes(problem, {typical(vectors) * pieces, loads, load_bytes, is_across, is_brief}, shared,
                       usual_items(problem.device), plan);
}

/// True if a stage's operands are all weights, and few enough for an item to hold its share.
bool can_preload(const Problem& problem, const Dimension& columns, std::int64_t columns_per_turn) {
    constexpr std::int64_t most_turns = 4;
    return problem.in_megakernel && columns.is_constant() &&
           columns.value() <= most_turns * columns_per_turn &&
           std::all_of(problem.packable.begin() + 1, problem.packable.end(), std::identity());
}

/// True if several rows have a part of each sector.
bool interleaves(const Layout& input, const Grouping& groups) {
    const std::vector<Run> rows = runs_of(input, groups[0]);
    const double pitch = rows.empty() ? 0 : typical(rows.back().stride);
    return pitch > 0 && pitch * size_of(input.element) < sector_bytes &&
           pitch < typical(extent(input.shape, groups[1]));
}

Answer offer_rows(const Problem& problem, bool shared) {
    const std::optional<Normalize> normalize = norm_of(problem);
    const Integers axes =
        normalize ? normalize->axes : Integers{std::get<Softmax>(problem.operation.primitive).axis};
    // Rows that lie across memory would be read several times over, so those that leave in line are copied
    // first.
    const auto is_in_line = [&](const Layout& layout) { return contains(axes, layout.order().back()); };
    const bool copies =
        normalize && !axes.empty() && !is_in_line(problem.inputs[0]) && is_in_line(problem.output);
    const Layout input =
        copies ? Layout::dense(problem.inputs[0].type(), problem.output.order()) : problem.inputs[0];
    const Grouping groups{in_memory_order(input, other_axes(axes, input.shape.size())),
                          in_memory_order(input, axes)};
    const std::int64_t width = widest_vector(input, groups, usual_width(problem));
    const Dimension rows = extent(input.shape, groups[0]);
    const Dimension columns = extent(input.shape, groups[1]);

    const bool is_across = !problem.device.is_cpu && interleaves(input, groups);

    const bool is_known_run = !problem.device.is_cpu && !is_across && columns.is_constant();
    // Of a row that an item's registers hold.
    const std::int64_t most_turns = width == 1 && !problem.device.is_cpu        ? 16
                                    : width == 4 && size_of(input.element) == 2 ? 12
                                                                                : 6;

    const auto plan = [=, &problem](std::int64_t lanes) {
        const std::int64_t items = items_for_lanes(problem.device, lanes);
        const bool is_short = columns.is_constant() && columns.value() <= most_turns * lanes * width;
        const bool overlaps_loads = is_known_run && !problem.is_provisional;
        KernelBuilder builder(problem, normalize ? "normalize" : "softmax");
        builder.demand(0, input);
        builder.read("input", 0, input, groups);
        include_shuffles(builder, lanes);
        builder.include(RowsParameters{.rows = rows,
                                       .columns = columns,
                                       .lanes = lanes,
                                       .interleave = is_across,
                                       .is_short = is_short && problem.specialize,
                                       .long_loop = !overlaps_loads ? ""
                                                    : width > 2     ? R"(_Pragma("unroll 4"))"
                                                                    : R"(_Pragma("unroll 8"))"});
        const bool preloads = normalize && can_preload(problem, columns, lanes * width);
        if (normalize)
            builder.include(
                NormalizeParameters{.epsilon = normalize->epsilon,
                                    .centers = std::holds_alternative<Normalize>(problem.operation.primitive),
                                    .preloads_operands = preloads});
        else
            builder.include(std::get<Softmax>(problem.operation.primitive).logarithmic
                                ? "reduction/log_softmax.cl"
                                : "reduction/softmax.cl");
        builder.epilogue({input.shape, {{}, groups[0], groups[1]}}, width);
        KernelPlan result =
            builder.finish(items, ceil_divide(rows, items / lanes), lanes > 1 ? items * 4 : 0);
        result.source.awaits_inputs = preloads;
        return result;
    };
    // A few rows each have a compute unit to themselves, and long ones keep a large group busy.
    constexpr std::int64_t large_group = 512;
    const DeviceProfile& device = problem.device;
    const double steps = typical(columns) / width;
    const bool has_room =
        !device.is_cpu && !problem.in_megakernel && !problem.is_provisional &&
        device.max_items >= large_group &&
        (typical(rows) <= device.compute_units || (is_known_run && steps > most_turns * usual_items(device)));
    const double held_steps = is_known_run ? most_turns : INFINITY;
    const double load_bytes = width * size_of(input.element);
    return offer_lanes(problem, {typical(rows), steps, load_bytes, is_across, false, held_steps}, shared,
                       has_room ? large_group : usual_items(device), plan);
}

}  // namespace

Answer reduce_plain(const Problem& problem) { return offer_reduce(problem, false); }
Answer reduce_shared(const Problem& problem) { return offer_reduce(problem, true); }
std::optional<Normalize> norm_of(const Problem& problem) {
    if (const auto* rms = std::get_if<RmsNormalize>(&problem.operation.primitive))
        return Normalize{{std::ssize(problem.output.shape) - 1}, rms->epsilon};
    const auto* normalize = std::get_if<Normalize>(&problem.operation.primitive);
    return normalize ? std::optional(*normalize) : std::nullopt;
}

Answer rows_plain(const Problem& problem) { return offer_rows(problem, false); }
Answer rows_shared(const Problem& problem) { return offer_rows(problem, true); }

}  // namespace clarion
