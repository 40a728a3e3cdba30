// Offers for kernels/tensor_core/contraction.cl: tile shapes, pipeline depths and splits of the depth.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/contraction.hpp"
#include "kernel_selector/candidates/tensor_core.hpp"
#include "kernel_selector/chain_source.hpp"

#include <cmath>

namespace clarion {
namespace {

constexpr std::int64_t slab_bytes = 128;

std::vector<WarpTiling> tilings_for(Multiplier multiplier) {
    if (multiplier == Multiplier::mma_sync)
        return {{128, 128, 2, 2}, {128, 128, 4, 2}, {128, 96, 4, 1}, {128, 64, 4, 1},
                {128, 32, 4, 1},  {64, 64, 2, 2},   {64, 32, 4, 1}};
    return {{128, 256, 8, 1}, {256, 128, 8, 1}, {128, 192, 8, 1}, {128, 160, 8, 1}, {128, 128, 8, 1},
            {128, 96, 8, 1},  {256, 64, 8, 1},  {128, 64, 4, 1},  {128, 32, 4, 1},  {64, 128, 4, 1},
            {64, 96, 4, 1},   {64, 64, 4, 1},   {64, 32, 4, 1}};
}

struct Pipeline {
    WarpTiling tiling;
    std::int64_t stages;
    std::int64_t ahead;
    std::int64_t splits;
    bool fetch_early;
    std::int64_t resident;

    std::int64_t local_bytes() const { return stages * (tiling.rows + tiling.columns) * slab_bytes; }
};

Pipeline make_pipeline(const Contraction& contraction, const WarpTiling& tiling, std::int64_t stages,
                       std::int64_t ahead, std::int64_t splits, bool fetch_early) {
    const Problem& problem = contraction.problem();
    Pipeline pipeline{tiling, stages, ahead, splits, fetch_early};
    const std::int64_t addresses =
        (tiling.rows * (contraction.has_window() ? 3 : 1) + tiling.columns) * 8 / tiling.items();
    const std::int64_t registers = tiling.sums_per_item() + addresses + 36 +
                                   (fetch_early ? operand_registers(problem, tiling, tiling.halves()) : 0);
    const bool suits_chain = tiling.items() == chain_items && pipeline.local_bytes() <= chain_local_bytes;
    if (registers <= 255 && (suits_chain || !problem.in_chain))
        pipeline.resident =
            resident_groups(problem.device, tiling.items(), registers, pipeline.local_bytes());
    return pipeline;
}

double estimate(const Contraction& contraction, const Pipeline& pipeline, Multiplier multiplier) {
    const Problem& problem = contraction.problem();
    const auto [rows, columns, warps_down, warps_across] = pipeline.tiling;
    const double steps = std::ceil(typical(contraction.depth_bytes()) / slab_bytes / pipeline.splits);
    const double filled = std::min(1.0, typical(contraction.depth_bytes()) / slab_bytes);
    const double groups = typical(contraction.tiles(rows, columns)) * pipeline.splits;
    const double per_unit = std::ceil(groups / problem.device.compute_units);

    // All in cycles of one compute unit.
    const double multiply =
        rows * std::max<std::int64_t>(columns, 48) / (multiplier == Multiplier::wgmma ? 30.0 : 16.0) * filled;
    const double copy = (rows + columns) * 128 / 40.0 * filled;
    const double store = rows * columns / 24.0;
    const double gather = pipeline.splits == 1 ? 0 : 2200 + pipeline.splits * rows * columns / 10.0;
    const double step_alone = std::max(
        {multiply + (pipeline.stages > pipeline.ahead + 1 ? 40 : 160), copy, 1100.0 / pipeline.ahead});
    const double alone = (pipeline.fetch_early ? 1800 : 2600) + steps * step_alone + store + gather;
    const double busy = steps * std::max(multiply, copy) + store * (pipeline.splits == 1 ? 0.5 : 3);
    const double cycles =
        std::hypot(per_unit * busy, std::max(1.0, per_unit / pipeline.resident) * (alone - busy / 2));
    return std::hypot(cycles / Rates(problem.device).cycles_per_second, memory_seconds(problem)) +
           contraction.reorder_seconds();
}

/// The assembler starts all the loads that it can, and would spill a chain's own registers for them. Those
/// then come back from the L2 cache after every gate.
std::int64_t splits_at_once(const Pipeline& pipeline, bool in_chain) {
    constexpr std::int64_t most_sums = 96;
    std::int64_t count = pipeline.splits;
    while (in_chain && count > 1 &&
           (count * pipeline.tiling.sums_per_item() > most_sums || pipeline.splits % count != 0))
        --count;
    return count;
}

KernelPlan plan(const Contraction& contraction, const Pipeline& pipeline, Multiplier multiplier) {
    const WarpTiling& tiling = pipeline.tiling;
    const Dimension tiles = contraction.tiles(tiling.rows, tiling.columns);
    KernelBuilder builder(contraction.problem(), "contraction_tensor_core");
    builder.constant("STAGES", pipeline.stages);
    builder.constant("AHEAD", pipeline.ahead);
    const bool holds_all =
        (pipeline.stages * slab_bytes * pipeline.splits - contraction.depth_bytes()).is_non_negative();
    builder.constant("SLABS_UNDER_WAY", pipeline.stages > pipeline.ahead + 1 || holds_all);
    builder.constant("SPLITS", pipeline.splits);
    define_results(builder, contraction, tiling, 1, pipeline.fetch_early ? tiling.halves() : 0);
    builder.constant("SLICES", slices_of(contraction.depth_bytes()));
    builder.constant("REREADS_LEFT", contraction.has_window() && !contraction.problem().in_chain);
    const bool preloads = contraction.problem().in_chain && contraction.is_right_packable();
    builder.constant("PRELOADS_RIGHT", preloads);
    if (pipeline.splits > 1) {
        builder.constant("SPLITS_AT_ONCE", splits_at_once(pipeline, contraction.problem().in_chain));
        builder.share_partials(tiles * pipeline.splits * tiling.rows * tiling.columns);
        builder.keep_counters(tiles.value());
    }

    std::vector<std::string_view> files = contraction.define(builder, 8);
    for (const std::string_view file : define_tile(builder, tiling, multiplier)) files.push_back(file);
    files.insert(files.end(), {"tensor_core/results.cl", "tensor_core/contraction.cl"});
    KernelPlan result =
        builder.finish(files, tiling.items(), tiles * pipeline.splits, pipeline.local_bytes());
    result.source.needs_sm_90a = multiplier == Multiplier::wgmma;
    result.source.resident_groups = multiplier == Multiplier::emulated ? 0 : pipeline.resident;
    result.source.awaits_inputs = preloads;
    result.operations = contraction.operations();
    return result;
}

/// The pipelines worth trying for one tile shape.
std::vector<Pipeline> pipelines_for(const Contraction& contraction, const WarpTiling& tiling,
                                    Multiplier multiplier) {
    const Dimension tiles = contraction.tiles(tiling.rows, tiling.columns);
    const Dimension slabs = ceil_divide(contraction.depth_bytes(), slab_bytes);
    const bool can_split = tiles.is_constant() && slabs.is_constant();
    const std::int64_t units = std::max<std::int64_t>(contraction.problem().device.compute_units, 16);

    std::vector<Pipeline> pipelines;
    for (const std::int64_t splits : {1, 2, 3, 4, 6, 8, 12}) {
        if (splits > 1 && (!can_split || tiles.value() * splits > 2 * units || slabs.value() < 2 * splits))
            break;
        const std::int64_t steps =
            slabs.is_constant() ? std::max<std::int64_t>(ceil_divide(slabs.value(), splits), 1) : 64;
        // A short depth is copied all at once. A longer one needs a stage to spare, or two to overlap.
        std::vector<std::pair<std::int64_t, std::int64_t>> rings{{2, 1}, {3, 2}, {4, 3}, {6, 5}};
        if (multiplier != Multiplier::mma_sync) rings.insert(rings.end(), {{4, 2}, {5, 3}});
        std::erase_if(rings, [&](const auto& ring) { return ring.first >= steps; });
        if (steps <= 6) rings.emplace_back(steps, steps);
        for (const auto& [stages, ahead] : rings) {
            const Pipeline late = make_pipeline(contraction, tiling, stages, ahead, splits, false);
            const Pipeline early = make_pipeline(contraction, tiling, stages, ahead, splits, true);
            if (early.resident > 0) pipelines.push_back(early);
            if (late.resident > early.resident) pipelines.push_back(late);
        }
    }
    return pipelines;
}

Answer offer(const Problem& problem, Multiplier multiplier) {
    if (const auto declined = check_tensor_cores(problem, multiplier)) return *declined;
    Contraction contraction(problem);
    const std::int64_t chunk = 16 / size_of(problem.operation.precision);
    contraction.align_operands(chunk);
    if (contraction.left_width(chunk) < chunk || contraction.right_width(chunk) < chunk)
        return Declined{"the channels, or the depth, are no multiple of 16 bytes"};

    std::vector<Offer> offers;
    for (const WarpTiling& tiling : tilings_for(multiplier)) {
        for (const Pipeline& pipeline : pipelines_for(contraction, tiling, multiplier)) {
            offers.push_back(
                {fmt::format("tile={}x{} warps={} stages={} ahead={} splits={} fetch={}", tiling.rows,
                             tiling.columns, tiling.items() / 32, pipeline.stages, pipeline.ahead,
                             pipeline.splits, pipeline.fetch_early ? "early" : "late"),
                 estimate(contraction, pipeline, multiplier),
                 [contraction, pipeline, multiplier] { return plan(contraction, pipeline, multiplier); }});
        }
    }
    if (offers.empty()) return Declined{"no tile fits the device's work-groups and local memory"};
    return offers;
}

}  // namespace

Answer contraction_mma_sync(const Problem& problem) { return offer(problem, Multiplier::mma_sync); }
Answer contraction_wgmma(const Problem& problem) { return offer(problem, Multiplier::wgmma); }
Answer contraction_emulated(const Problem& problem) { return offer(problem, Multiplier::emulated); }

}  // namespace clarion
