// Offers for kernels/tensor_core/persistent.cl.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/contraction.hpp"
#include "kernel_selector/candidates/joined_norm.hpp"
#include "kernel_selector/candidates/tensor_core.hpp"

#include <array>
#include <cmath>

namespace clarion {
namespace {

struct PersistentParameters {
    Literal stages, consumers, consumer_registers, barrier_bytes, slices, normalizes;
    Size tiles, groups, left_row_bytes, right_row_bytes;

    static constexpr std::string_view file = "tensor_core/persistent.cl";
    static void fields(auto& self, auto&& field) {
        field("STAGES", self.stages);
        field("CONSUMERS", self.consumers);
        field("CONSUMER_REGISTERS", self.consumer_registers);
        field("BARRIER_BYTES", self.barrier_bytes);
        field("SLICES", self.slices);
        field("NORMALIZES", self.normalizes);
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
/// What the kernel gives each item of a consumer, and what its loop takes of that. One with more sums than is
/// usual gets more, which leaves the producer room only for constant sizes.
constexpr std::int64_t usual_sums = 128;
constexpr std::int64_t registers = 232;
constexpr std::int64_t crowded_registers = 240;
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
    {128, 192, 4, 1},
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
/// The same when the sums leave it few registers, and it must check each row against the edge.
constexpr double crowded_store_factor = 2;
/// Without such checks, those tiles beat their estimate: they copy less, and so draw less power.
constexpr double crowded_time_share = 0.96;
/// Of `memory_seconds`, since TMA comes closer to the full bandwidth.
constexpr double traffic_share = 0.8;
}  // namespace cost

/// The product, which a norm may follow, in one tiling.
struct Variant {
    const Problem& whole;
    Contraction contraction;
    WarpTiling tiling;
    std::optional<JoinedNorm> norm;

    Dimension tiles() const { return contraction.tiles(tiling.rows, tiling.columns); }
    /// Those that share a norm's rows take their tiles in the same round.
    std::int64_t most_groups() const {
        const std::int64_t units = whole.device.compute_units;
        return norm ? units - units % norm->team_groups() : units;
    }
    bool is_crowded() const { return tiling.sums_per_item() > usual_sums; }
    bool is_possible() const {
        if (norm) return norm->fits() && !is_crowded();
        // Anything beyond a bias would spill.
        return !is_crowded() || (tiles().is_constant() && whole.inputs.size() <= whole.operation.arity + 1 &&
                                 has_only_column_operands(whole));
    }
};

double estimate(const Variant& variant) {
    const auto& [whole, contraction, tiling, norm] = variant;
    const bool takes_turns = consumers_of(tiling) == 2;
    const bool rows_fit = contraction.fits(contraction.rows, tiling.rows);
    const double crowding = variant.is_crowded() && !rows_fit ? cost::crowded_store_factor : 1;
    const double time_share = variant.is_crowded() && rows_fit ? cost::crowded_time_share : 1;
    const double rounds = std::ceil(typical(variant.tiles()) / variant.most_groups());
    const double step =
        std::max(multiply_cycles(whole.device, Multiplier::wgmma, tiling.rows, tiling.columns, k_tile_bytes) /
                     cost::multiply_efficiency,
                 (tiling.rows + tiling.columns) * k_tile_bytes / cost::copied_bytes_per_cycle);
    const double multiply = std::ceil(typical(contraction.depth_bytes()) / k_tile_bytes) * step;
    const double result = epilogue_cycles(contraction.problem()) * crowding +
                          (norm ? norm->result_cycles() : 0) +
                          (contraction.has_unaligned_rows() ? cost::unaligned_store : 0);
    const double store = cost::store_latency + (norm ? norm->exchange_cycles() : 0) +
                         tiling.sums_per_item() * result * (takes_turns ? 1 : cost::joint_store_factor);
    const double round = takes_turns ? std::max(multiply, (multiply + store) / 2) : multiply + store;
    const double cycles = time_share * (cost::start + (rounds - 1) * round + multiply + store);
    return std::hypot(seconds_of_cycles(whole.device, cycles), memory_seconds(whole) * cost::traffic_share) +
           contraction.reorder_seconds();
}

/// For as many halves of a band as there are registers.
std::int64_t fetch_ahead_of(const Problem& product, const WarpTiling& tiling) {
    std::int64_t halves = tiling.halves();
    while (halves > 0 &&
           tiling.sums_per_item() + loop_registers + operand_registers(product, tiling, halves + 1) >
               registers)
        --halves;
    return halves;
}

KernelPlan plan(const Variant& variant) {
    const auto& [whole, contraction, tiling, norm] = variant;
    const std::int64_t stage_bytes = (tiling.rows + tiling.columns) * k_tile_bytes;
    const std::int64_t other_bytes = barrier_bytes + (contraction.has_unaligned_rows() ? passed_bytes : 0);
    const std::int64_t stages =
        std::min((most_local_bytes(whole.device) - other_bytes) / stage_bytes, most_stages);
    const Dimension groups = min(variant.tiles(), variant.most_groups());
    const std::int64_t map_counters = 2 * counters_per_tensor_map * whole.device.compute_units;

    const Arithmetic arithmetic = arithmetic_for(contraction);
    const std::int64_t element_bytes = size_of(contraction.element_of(0));
    KernelBuilder builder(whole, "contraction_persistent");
    if (!norm && !variant.is_crowded() && epilogue_cycles(whole) < most_general_epilogue_cycles)
        builder.generalize();
    builder.keep_counters(map_counters + (norm ? norm->counters() : 0));
    builder.report_faults();
    contraction.define_operands(builder);
    if (norm)
        norm->define(builder, contraction.space());
    else
        builder.epilogue(contraction.space(), result_width(contraction));
    include_tile(builder, tiling, Multiplier::wgmma, arithmetic);
    include_results(builder, contraction, tiling, fetch_ahead_of(contraction.problem(), tiling));
    if (norm) norm->include(builder, map_counters);
    builder.include("tensor_core/mbarrier.cl");
    builder.include(
        TmaParameters{.map_type = map_type_of(arithmetic.type), .k_tile = k_tile_bytes / element_bytes});
    builder.include(
        PersistentParameters{.stages = stages,
                             .consumers = consumers_of(tiling),
                             .consumer_registers = variant.is_crowded() ? crowded_registers : registers,
                             .barrier_bytes = barrier_bytes,
                             .slices = slices_of(contraction.depth_bytes()),
                             .normalizes = norm.has_value(),
                             .tiles = variant.tiles(),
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
    const bool normalizes = !problem.layers.empty();
    if (const auto declined = normalizes ? JoinedNorm::check(problem) : std::nullopt) return *declined;
    Contraction contraction(normalizes ? problem.layers[0] : problem);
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

    std::vector<Offer> offers;
    for (const WarpTiling& tiling : tilings) {
        Variant variant{problem, contraction, tiling};
        if (normalizes) variant.norm.emplace(problem, tiling);
        if (!variant.is_possible()) continue;
        offers.push_back(
            {fmt::format("tile={}x{} teams={}", tiling.rows, tiling.columns, consumers_of(tiling)),
             estimate(variant), [variant] { return plan(variant); }});
    }
    if (offers.empty()) return Declined{"the norm's rows are not a few whole tiles"};
    return offers;
}

}  // namespace clarion
