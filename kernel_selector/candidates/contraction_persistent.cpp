// Offers for kernels/tensor_core/persistent.cl.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/contraction.hpp"
#include "kernel_selector/candidates/tensor_core.hpp"

#include <array>
#include <cmath>

namespace clarion {
namespace {

struct PersistentParameters {
    Literal stages, consumers, barrier_bytes, slices;
    Size tiles, groups, left_row_bytes, right_row_bytes;

    static constexpr std::string_view file = "tensor_core/persistent.cl";
    static void fields(auto& self, auto&& field) {
        field("STAGES", self.stages);
        field("CONSUMERS", self.consumers);
        field("BARRIER_BYTES", self.barrier_bytes);
        field("SLICES", self.slices);
        field("TILES", self.tiles);
        field("GROUPS", self.groups);
        field("LEFT_ROW_BYTES", self.left_row_bytes);
        field("RIGHT_ROW_BYTES", self.right_row_bytes);
    }
};

struct TmaParameters {
    Literal map_type, k_tile;

    static constexpr std::string_view file = "tensor_core/tma.cl";
    static void fields(auto& self, auto&& field) {
        field("MAP_TYPE", self.map_type);
        field("K_TILE", self.k_tile);
    }
};

/// The number of an element type in a tensor map. As tf32, TMA rounds f32 while it copies.
std::int64_t map_type_of(Arithmetic::Type type) {
    using enum Arithmetic::Type;
    return type == bytes ? 0 : type == f16 ? 6 : type == bf16 ? 10 : 11;
}

/// Two warpgroups consume, and one item of a third produces.
constexpr std::int64_t items = 3 * warpgroup_items;
/// What the kernel gives each item of a consumer, and what its loop takes of that.
constexpr std::int64_t registers = 232;
constexpr std::int64_t loop_registers = 40;
constexpr std::int64_t most_stages = 8;
constexpr std::int64_t barrier_bytes = 256;
/// What eight warps take in unaligned_results.cl.
constexpr std::int64_t passed_bytes = 10 << 10;
constexpr std::int64_t counters_per_tensor_map = 64;
/// Beside a costlier epilogue, sizes in registers would spill.
constexpr double most_general_epilogue_cycles = 20;

/// Those of one warpgroup make two consumers.
constexpr auto tilings = std::to_array<WarpTiling>({
    {128, 256, 8, 1},
    {256, 128, 8, 1},
    {128, 192, 8, 1},
    {128, 128, 4, 1},
    {64, 256, 4, 1},
    {64, 192, 4, 1},
    {128, 96, 4, 1},
    {256, 64, 4, 1},
    {128, 64, 4, 1},
    {64, 128, 4, 1},
    {256, 32, 4, 1},
});

std::int64_t consumers_of(const WarpTiling& tiling) { return 2 * warpgroup_items / tiling.items(); }

/// The costs of this kernel, in cycles of one compute unit. All are fitted.
namespace cost {
constexpr double multiply_efficiency = 0.90625;
constexpr double copied_bytes_per_cycle = 56;
constexpr double start = 4000;
constexpr double store_latency = 400;
/// What each result adds where rows are not aligned.
constexpr double unaligned_store = 32;
/// How much longer the epilogue takes when both warpgroups are in it at once.
constexpr double joint_store_factor = 1.4;
/// Of `memory_seconds`, since TMA comes closer to the full bandwidth.
constexpr double traffic_share = 0.8;
}  // namespace cost

double estimate(const Contraction& contraction, const WarpTiling& tiling) {
    const Problem& problem = contraction.problem();
    const bool takes_turns = consumers_of(tiling) == 2;
    const double rounds = groups_per_unit(problem.device, contraction.tiles(tiling.rows, tiling.columns));
    const double step = std::max(
        multiply_cycles(problem.device, Multiplier::wgmma, tiling.rows, tiling.columns, k_tile_bytes) /
            cost::multiply_efficiency,
        (tiling.rows + tiling.columns) * k_tile_bytes / cost::copied_bytes_per_cycle);
    const double multiply = std::ceil(typical(contraction.depth_bytes()) / k_tile_bytes) * step;
    const double result =
        epilogue_cycles(problem) + (contraction.has_unaligned_rows() ? cost::unaligned_store : 0);
    const double store =
        cost::store_latency + tiling.sums_per_item() * result * (takes_turns ? 1 : cost::joint_store_factor);
    const double round = takes_turns ? std::max(multiply, (multiply + store) / 2) : multiply + store;
    const double cycles = cost::start + (rounds - 1) * round + multiply + store;
    return std::hypot(seconds_of_cycles(problem.device, cycles),
                      memory_seconds(problem) * cost::traffic_share) +
           contraction.reorder_seconds();
}

KernelPlan plan(const Contraction& contraction, const WarpTiling& tiling) {
    const Problem& problem = contraction.problem();
    const std::int64_t stage_bytes = (tiling.rows + tiling.columns) * k_tile_bytes;
    const std::int64_t other_bytes = barrier_bytes + (contraction.has_unaligned_rows() ? passed_bytes : 0);
    const std::int64_t stages =
        std::min((most_local_bytes(problem.device) - other_bytes) / stage_bytes, most_stages);
    const Dimension tiles = contraction.tiles(tiling.rows, tiling.columns);
    const Dimension groups = min(tiles, problem.device.compute_units);
    std::int64_t fetch_ahead = tiling.halves();
    while (fetch_ahead > 0 &&
           tiling.sums_per_item() + loop_registers + operand_registers(problem, tiling, fetch_ahead + 1) >
               registers)
        --fetch_ahead;

    const Arithmetic arithmetic = arithmetic_for(contraction);
    const std::int64_t element_bytes = size_of(contraction.element_of(0));
    KernelBuilder builder(problem, "contraction_persistent");
    if (epilogue_cycles(problem) < most_general_epilogue_cycles) builder.generalize();
    builder.keep_counters(2 * counters_per_tensor_map * problem.device.compute_units);
    builder.report_faults();
    contraction.define(builder, result_width(contraction));
    include_tile(builder, tiling, Multiplier::wgmma, arithmetic);
    include_results(builder, contraction, tiling, fetch_ahead);
    builder.include("tensor_core/mbarrier.cl");
    builder.include(
        TmaParameters{.map_type = map_type_of(arithmetic.type), .k_tile = k_tile_bytes / element_bytes});
    builder.include(PersistentParameters{.stages = stages,
                                         .consumers = consumers_of(tiling),
                                         .barrier_bytes = barrier_bytes,
                                         .slices = slices_of(contraction.depth_bytes()),
                                         .tiles = tiles,
                                         .groups = groups,
                                         .left_row_bytes = *contraction.left_pitch() * element_bytes,
                                         .right_row_bytes = *contraction.right_pitch() * element_bytes});
    KernelPlan result = builder.finish(items, groups, stages * stage_bytes + other_bytes);
    result.source.needs_sm_90a = true;
    result.source.resident_groups = 1;
    result.operations = contraction.operations();
    return result;
}

}  // namespace

Answer contraction_persistent(const Problem& problem) {
    Contraction contraction(problem);
    const Arithmetic arithmetic = arithmetic_for(contraction);
    if (const auto declined = check_tensor_cores(problem, Multiplier::wgmma, arithmetic)) return *declined;
    if (arithmetic.is_split) return Declined{"it does not split f32"};
    if (!problem.device.has_tma) return Declined{"it needs TMA"};
    if (problem.in_megakernel) return Declined{"it cannot be a stage of a megakernel"};
    if (problem.is_provisional) return Declined{"it takes long to build"};
    if (contraction.has_window() || contraction.batches != 1)
        return Declined{"it multiplies two plain matrices"};
    if (!is_multiple(contraction.columns, 32) && !contraction.has_unaligned_rows())
        return Declined{"the columns are no multiple of 32"};
    const std::int64_t chunk = contraction.chunk();
    contraction.align_operands(chunk);
    if (!contraction.left_pitch() || !contraction.right_pitch() || contraction.left_width(chunk) < chunk ||
        contraction.right_width(chunk) < chunk || !(contraction.depth - 1).is_non_negative())
        return Declined{"an operand is not evenly spaced rows of a multiple of 16 bytes"};

    return map(tilings, [&](const WarpTiling& tiling) {
        return Offer{fmt::format("tile={}x{} teams={}", tiling.rows, tiling.columns, consumers_of(tiling)),
                     estimate(contraction, tiling),
                     [contraction, tiling] { return plan(contraction, tiling); }};
    });
}

}  // namespace clarion
