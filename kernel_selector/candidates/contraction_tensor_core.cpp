// Offers for kernels/tensor_core/contraction.cl: tile shapes, pipeline depths and split-K.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/contraction.hpp"
#include "kernel_selector/candidates/tensor_core.hpp"
#include "kernel_selector/candidates/warp_halves.hpp"
#include "kernel_selector/megakernel_source.hpp"

#include <cmath>

namespace clarion {
namespace {

struct PipelineParameters {
    Literal stages, ahead, k_tiles_under_way, slices, is_asynchronous, converts, run_steps, split_k,
        splits_at_once, depth_fits, rereads_left, preloads_right, normalizes;

    static constexpr std::string_view file = "tensor_core/contraction.cl";
    static void fields(auto& self, auto&& field) {
        field("STAGES", self.stages);
        field("AHEAD", self.ahead);
        field("K_TILES_UNDER_WAY", self.k_tiles_under_way);
        field("SLICES", self.slices);
        field("IS_ASYNCHRONOUS", self.is_asynchronous);
        field("CONVERTS", self.converts);
        field("RUN_STEPS", self.run_steps);
        field("SPLIT_K", self.split_k);
        field("SPLITS_AT_ONCE", self.splits_at_once);
        field("DEPTH_FITS", self.depth_fits);
        field("REREADS_LEFT", self.rereads_left);
        field("PRELOADS_RIGHT", self.preloads_right);
        field("NORMALIZES", self.normalizes);
    }
};

struct RowNormParameters {
    Number epsilon;
    Literal multiplies_rows;

    static constexpr std::string_view file = "tensor_core/row_norm.cl";
    static void fields(auto& self, auto&& field) {
        field("EPSILON", self.epsilon);
        field("MULTIPLIES_ROWS", self.multiplies_rows);
    }
};

struct ConversionParameters {
    Code fragment_places;

    static constexpr std::string_view file = "tensor_core/wgmma_f32.cl";
    static void fields(auto& self, auto&& field) { field("FRAGMENT_PLACES", self.fragment_places); }
};

/// A contraction, and how it is multiplied.
struct Method {
    Contraction contraction;
    Multiplier multiplier;
    Arithmetic arithmetic;
    bool stores_unaligned = contraction.has_unaligned_rows();

    bool converts() const { return multiplier == Multiplier::wgmma && arithmetic.reads_f32(); }
    bool normalizes() const { return contraction.problem().operation.has_layer_norm(); }
    /// Tensor cores can take the norm's moments too.
    bool multiplies_rows() const {
        return multiplier != Multiplier::emulated && has_warp_halves(contraction.problem().device);
    }

    /// A long depth is summed in runs of so many K tiles, or 0.
    std::int64_t run_steps(std::int64_t steps) const {
        if (!arithmetic.is_split) return 0;
        if (arithmetic.is_tf32()) return 1;
        return steps > longest_split_sum ? 8 : 0;
    }
};

std::vector<WarpTiling> tilings_for(const Method& method) {
    // The epilogue is spelt out for each result of an item, so tiles with more of those take long to build.
    if (method.contraction.problem().is_provisional) {
        const std::int64_t across = method.multiplier == Multiplier::mma_sync ? 2 : 1;
        return {{128, 128, 8 / across, across}, {64, 64, 4 / across, across}};
    }
    if (method.multiplier == Multiplier::mma_sync)
        return {{128, 128, 2, 2}, {128, 128, 4, 2}, {128, 96, 4, 1}, {128, 64, 4, 1},
                {128, 32, 4, 1},  {64, 64, 2, 2},   {64, 32, 4, 1}};
    std::vector<WarpTiling> tilings{{128, 256, 8, 1}, {256, 128, 8, 1}, {128, 192, 8, 1}, {128, 160, 8, 1},
                                    {128, 128, 8, 1}, {128, 96, 8, 1},  {256, 64, 8, 1},  {128, 64, 4, 1},
                                    {128, 32, 4, 1},  {64, 128, 4, 1},  {64, 96, 4, 1},   {64, 64, 4, 1},
                                    {64, 32, 4, 1}};
    // Conversions need more warps to hide behind.
    if (method.converts()) tilings.insert(tilings.end(), {{128, 64, 8, 1}, {256, 32, 8, 1}});
    return tilings;
}

struct Pipeline {
    WarpTiling tiling;
    std::int64_t stages;
    std::int64_t ahead;
    std::int64_t splits;
    bool fetch_early;
    std::int64_t run_steps;
    std::int64_t resident;

    std::int64_t local_bytes() const { return stages * (tiling.rows + tiling.columns) * k_tile_bytes; }
};

/// Counts the groups that fit on a compute unit, which may be none.
Pipeline with_residents(const Method& method, Pipeline pipeline) {
    const Contraction& contraction = method.contraction;
    const Problem& problem = contraction.problem();
    const WarpTiling& tiling = pipeline.tiling;
    // Counted from the assembler's reports: for the loop, and for each row that an item copies a chunk of.
    constexpr std::int64_t loop_registers = 36;
    constexpr std::int64_t window_registers = 3;
    const std::int64_t addresses =
        (tiling.rows * (contraction.has_window() ? window_registers : 1) + tiling.columns) * 8 /
        tiling.items();
    // 16 for each band, and some more, in which f32 is converted.
    const std::int64_t fragments =
        method.converts() || method.arithmetic.is_split ? 8 * tiling.halves() + 8 : 0;
    const std::int64_t moments = method.normalizes() ? 4 * tiling.halves() + 8 : 0;
    // Fetched late, the epilogue's operands take over the loop's registers. Only the several vectors that
    // dequantise outgrow those.
    const std::int64_t operands = pipeline.fetch_early ? operand_registers(problem, tiling, tiling.halves())
                                  : contraction.is_integer()
                                      ? operand_registers(problem, tiling, 1) - addresses
                                      : 0;
    const std::int64_t registers = tiling.sums_per_item() * (pipeline.run_steps > 0 ? 2 : 1) + addresses +
                                   fragments + moments + loop_registers + std::max<std::int64_t>(operands, 0);
    if (registers <= most_registers && suits_placement(problem, tiling.items(), pipeline.local_bytes()))
        pipeline.resident =
            resident_groups(problem.device, tiling.items(), registers, pipeline.local_bytes());
    return pipeline;
}

/// The costs of this kernel, in cycles of one compute unit. All are fitted.
namespace cost {
/// Of the matrix instruction's full rate. A narrower tile than this waits for local memory.
constexpr double multiply_efficiency = 0.9375;
constexpr double narrowest_columns = 48;
constexpr double copied_bytes_per_cycle = 40;
constexpr double copy_latency = 1100;
/// A step's barrier, where the last multiplication runs on through it, and where it must end first.
constexpr double overlapped_barrier = 40;
constexpr double exposed_barrier = 160;
/// From the launch to the first K tile, and what the epilogue's operands add if they are fetched late.
constexpr double start = 1800;
constexpr double late_fetch = 800;
constexpr double results_per_cycle = 24;
constexpr double unaligned_results_per_cycle = 4;
/// With fewer items than this on a unit, the long epilogue of integer sums is not hidden.
constexpr std::int64_t items_to_hide_requantization = 384;
constexpr double exposed_requantization = 1.25;
/// Split-K: the counter's round trip, and the rate at which the last group reads all partial sums.
constexpr double split_k_latency = 2200;
constexpr double partials_per_cycle = 10;
/// How much of the stores' time holds up the unit's other groups, without split-K and with it.
constexpr double store_share = 0.5;
constexpr double split_k_store_share = 3;
/// From a K tile's arrival to its first multiplication, where f32 is converted and no other warpgroup covers
/// that.
constexpr double conversion_latency = 350;
/// What a step with f32 operands takes, over the busiest of the parts that work on it.
constexpr double conversion_stalls = 1.7;
/// For each f32 that a warp splits in registers.
constexpr double split_instructions = 4;
/// A warp's moments of its rows take as long as so many more columns, on tensor cores and without. Counted.
constexpr double norm_columns = 32;
constexpr double plain_norm_columns = 512;
}  // namespace cost

/// The cycles for which a K tile keeps a compute unit's tensor cores busy, or whatever feeds them.
double step_cycles(const Method& method, const WarpTiling& tiling, double step_bytes) {
    const double rows = tiling.rows;
    const double columns = tiling.columns;
    const double effort = method.arithmetic.effort();
    const DeviceProfile& device = method.contraction.problem().device;
    const double norm_columns = !method.normalizes()       ? 0
                                : method.multiplies_rows() ? cost::norm_columns
                                                           : cost::plain_norm_columns;
    const double busy_columns =
        std::max(columns, cost::narrowest_columns) + norm_columns * tiling.warps_across;
    const double multiply = effort *
                            multiply_cycles(device, method.multiplier, rows, busy_columns, step_bytes) /
                            cost::multiply_efficiency;
    // A row takes local memory a cycle. It is copied, converted and, on the right, read for each 64 rows.
    if (method.converts()) return std::max(multiply, 2 * rows + columns * (3 + effort * rows / 64));
    if (!method.arithmetic.is_split) return multiply;
    // Each of the unit's four schedulers has a quarter of the warps.
    return multiply +
           (rows * tiling.warps_across + columns * tiling.warps_down) * cost::split_instructions / 4;
}

/// A unit is bound by the work of all its groups or by the latency of each, and `hypot` blends the two.
double estimate(const Method& method, const Pipeline& pipeline) {
    const Contraction& contraction = method.contraction;
    const Problem& problem = contraction.problem();
    const double rows = pipeline.tiling.rows;
    const double columns = pipeline.tiling.columns;
    const double steps = std::ceil(typical(contraction.depth_bytes()) / k_tile_bytes / pipeline.splits);
    const double step_bytes = std::min<double>(k_tile_bytes, typical(contraction.depth_bytes()));
    const double per_unit = groups_per_unit(
        problem.device, contraction.tiles(pipeline.tiling.rows, pipeline.tiling.columns) * pipeline.splits);
    const bool is_split = pipeline.splits > 1;

    const double multiply = step_cycles(method, pipeline.tiling, step_bytes) *
                            (method.arithmetic.reads_f32() ? cost::conversion_stalls : 1);
    const double copy = (rows + columns) * step_bytes / cost::copied_bytes_per_cycle;
    const double barrier =
        (pipeline.stages > pipeline.ahead + 1 ? cost::overlapped_barrier : cost::exposed_barrier) +
        (method.converts() && pipeline.tiling.items() == warpgroup_items ? cost::conversion_latency : 0);
    const double store =
        rows * columns /
        (method.stores_unaligned ? cost::unaligned_results_per_cycle : cost::results_per_cycle);
    const double gather =
        is_split ? cost::split_k_latency + pipeline.splits * rows * columns / cost::partials_per_cycle : 0;

    const double step_alone = std::max({multiply + barrier, copy, cost::copy_latency / pipeline.ahead});
    const double alone =
        cost::start + (pipeline.fetch_early ? 0 : cost::late_fetch) + steps * step_alone + store + gather;
    const double busy =
        steps * std::max(multiply, copy) + store * (is_split ? cost::split_k_store_share : cost::store_share);
    const double cycles =
        std::hypot(per_unit * busy, std::max(1.0, per_unit / pipeline.resident) * (alone - busy / 2));
    const bool is_exposed = contraction.is_integer() && !problem.in_megakernel &&
                            pipeline.resident * pipeline.tiling.items() < cost::items_to_hide_requantization;
    return std::hypot(seconds_of_cycles(problem.device, cycles), memory_seconds(problem)) *
               (is_exposed ? cost::exposed_requantization : 1) +
           contraction.reorder_seconds();
}

/// The assembler starts all the loads that it can, and would spill a megakernel's own registers for them.
/// Those then come back from the L2 cache after every gate.
std::int64_t splits_at_once(const Pipeline& pipeline, bool in_megakernel) {
    constexpr std::int64_t most_sums = 96;
    std::int64_t count = pipeline.splits;
    while (in_megakernel && count > 1 &&
           (count * pipeline.tiling.sums_per_item() > most_sums || pipeline.splits % count != 0))
        --count;
    return count;
}

KernelPlan plan(const Method& method, const Pipeline& pipeline) {
    const auto& [contraction, multiplier, arithmetic, stores_unaligned] = method;
    const Problem& problem = contraction.problem();
    const WarpTiling& tiling = pipeline.tiling;
    const Dimension tiles = contraction.tiles(tiling.rows, tiling.columns);
    // What the kernel may know of the depth.
    const Dimension depth_bytes =
        problem.is_provisional ? Dimension::symbol("depth") : contraction.depth_bytes();
    const std::int64_t step_bytes = k_tile_bytes * pipeline.splits;
    const bool holds_all = (pipeline.stages * step_bytes - depth_bytes).is_non_negative();
    const bool preloads = problem.in_megakernel && contraction.is_right_packable();

    // Symbolic sizes may grow to four times the typical tiles.
    const std::int64_t counters = std::llround(typical(tiles)) * (tiles.is_constant() ? 1 : 4);

    KernelBuilder builder(problem, "contraction_tensor_core");
    if (pipeline.splits > 1) {
        builder.share_partials(tiles * pipeline.splits * tiling.rows * tiling.columns);
        builder.keep_counters(counters);
    }
    contraction.define(builder, result_width(contraction));
    include_tile(builder, tiling, multiplier, arithmetic);
    if (const std::int64_t sums = tiling.columns / tiling.warps_across / 2; method.converts())
        builder.include(
            ConversionParameters{.fragment_places = fmt::format(R"("{{%{},%{},%{},%{}}}, %{}")", sums,
                                                                sums + 1, sums + 2, sums + 3, sums + 4)});
    if (method.normalizes()) {
        if (method.multiplies_rows()) include_warp_halves(builder, problem.operation.precision);
        builder.include(RowNormParameters{.epsilon = *problem.operation.prologue->epsilon,
                                          .multiplies_rows = method.multiplies_rows()});
    }
    include_results(builder, contraction, tiling, pipeline.fetch_early ? tiling.halves() : 0);
    builder.include(PipelineParameters{
        .stages = pipeline.stages,
        .ahead = pipeline.ahead,
        .k_tiles_under_way = pipeline.stages > pipeline.ahead + 1 || holds_all,
        .slices = slices_of(method.converts() || arithmetic.is_split ? k_tile_bytes : depth_bytes),
        .is_asynchronous = multiplier == Multiplier::wgmma,
        .converts = method.converts(),
        .run_steps = pipeline.run_steps,
        .split_k = pipeline.splits,
        .splits_at_once = splits_at_once(pipeline, problem.in_megakernel),
        .depth_fits = is_multiple(depth_bytes, step_bytes) &&
                      (depth_bytes - pipeline.ahead * step_bytes).is_non_negative(),
        .rereads_left = contraction.has_window() && !problem.in_megakernel,
        .preloads_right = preloads,
        .normalizes = method.normalizes()});
    KernelPlan result = builder.finish(tiling.items(), tiles * pipeline.splits, pipeline.local_bytes());
    result.source.needs_sm_90a = multiplier == Multiplier::wgmma;
    result.source.resident_groups = multiplier == Multiplier::emulated ? 0 : pipeline.resident;
    result.source.awaits_inputs = preloads;
    if (pipeline.splits > 1) result.headroom = counters - tiles;
    result.operations = contraction.operations();
    return result;
}

/// The pipelines worth trying for one tile shape.
std::vector<Pipeline> pipelines_for(const Method& method, const WarpTiling& tiling) {
    const Contraction& contraction = method.contraction;
    const Dimension tiles = contraction.tiles(tiling.rows, tiling.columns);
    const Dimension k_tiles = ceil_divide(contraction.depth_bytes(), k_tile_bytes);
    const bool can_split = (tiles.is_constant() || contraction.problem().in_megakernel) &&
                           k_tiles.is_constant() && !method.normalizes();
    // So that tests on a few cores split too.
    constexpr std::int64_t fewest_units = 16;
    constexpr std::int64_t long_depth_steps = 64;
    const std::int64_t units = std::max(contraction.problem().device.compute_units, fewest_units);

    if (contraction.problem().is_provisional) {
        const auto steps = k_tiles.is_constant() ? k_tiles.value() : long_depth_steps;
        const Pipeline only = with_residents(method, {tiling, 3, 2, 1, false, method.run_steps(steps)});
        return std::vector(only.resident > 0, only);
    }
    std::vector<Pipeline> pipelines;
    for (const std::int64_t splits : {1, 2, 3, 4, 6, 8, 12}) {
        if (splits > 1 && (!can_split || typical(tiles) * splits > 2 * units || k_tiles.value() < 2 * splits))
            break;
        const std::int64_t steps = k_tiles.is_constant()
                                       ? std::max<std::int64_t>(ceil_divide(k_tiles.value(), splits), 1)
                                       : long_depth_steps;
        // A short depth is copied all at once. A longer one needs a stage to spare, or two to overlap.
        std::vector<std::pair<std::int64_t, std::int64_t>> rings{{2, 1}, {3, 2}, {4, 3}, {6, 5}};
        if (method.multiplier != Multiplier::mma_sync) rings.insert(rings.end(), {{4, 2}, {5, 3}});
        // Copies that block gain nothing from starting earlier.
        if (method.multiplier == Multiplier::mma_sync && !contraction.problem().device.has_inline_ptx)
            rings.resize(1);
        std::erase_if(rings, [&](const auto& ring) { return ring.first >= steps; });
        if (steps <= 6) rings.emplace_back(steps, steps);
        for (const auto& [stages, ahead] : rings) {
            const Pipeline late =
                with_residents(method, {tiling, stages, ahead, splits, false, method.run_steps(steps)});
            const Pipeline early =
                with_residents(method, {tiling, stages, ahead, splits, true, method.run_steps(steps)});
            if (early.resident > 0) pipelines.push_back(early);
            if (late.resident > early.resident) pipelines.push_back(late);
        }
    }
    return pipelines;
}

Answer offer(const Problem& problem, Multiplier multiplier) {
    Contraction contraction(problem);
    const Arithmetic arithmetic = arithmetic_for(contraction);
    if (const auto declined = check_tensor_cores(problem, multiplier, arithmetic)) return *declined;
    if (problem.is_provisional && multiplier == Multiplier::mma_sync &&
        !check_tensor_cores(problem, Multiplier::wgmma, arithmetic))
        return Declined{"the nodes share a build with wgmma"};
    if (problem.operation.has_layer_norm() && !is_half(problem.operation.precision))
        return Declined{"it takes the layer norm only of f16 and bf16"};
    if (const auto declined = contraction.align_to_chunks()) return *declined;

    const auto method = std::make_shared<const Method>(Method{contraction, multiplier, arithmetic});
    std::vector<Offer> offers;
    for (const WarpTiling& tiling : tilings_for(*method)) {
        for (const Pipeline& pipeline : pipelines_for(*method, tiling)) {
            offers.push_back(
                {fmt::format("tile={}x{} warps={} stages={} ahead={} splits={} fetch={}", tiling.rows,
                             tiling.columns, tiling.items() / 32, pipeline.stages, pipeline.ahead,
                             pipeline.splits, pipeline.fetch_early ? "early" : "late"),
                 estimate(*method, pipeline), [method, pipeline] { return plan(*method, pipeline); }});
        }
        if (problem.is_provisional && !offers.empty()) break;
    }
    if (offers.empty()) return Declined{"no tile fits the device's work-groups and local memory"};
    return offers;
}

}  // namespace

Answer contraction_mma_sync(const Problem& problem) { return offer(problem, Multiplier::mma_sync); }
Answer contraction_wgmma(const Problem& problem) { return offer(problem, Multiplier::wgmma); }
Answer contraction_emulated(const Problem& problem) { return offer(problem, Multiplier::emulated); }

}  // namespace clarion
