// The tiers of contraction that need no vendor's instructions: plain, and tiled for GPUs.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/contraction.hpp"
#include "kernel_selector/megakernel_source.hpp"

#include <array>
#include <cmath>

namespace clarion {
namespace {

struct PlainParameters {
    Literal sums_per_result;

    static constexpr std::string_view file = "contraction/plain.cl";
    static void fields(auto& self, auto&& field) { field("SUMS_PER_RESULT", self.sums_per_result); }
};

struct TiledParameters {
    Literal tile_rows, tile_columns, tile_depth, row_blocks, column_blocks, split_k, stages, pairs,
        left_width, right_width;

    static constexpr std::string_view file = "contraction/tiled.cl";
    static void fields(auto& self, auto&& field) {
        field("TILE_ROWS", self.tile_rows);
        field("TILE_COLUMNS", self.tile_columns);
        field("TILE_DEPTH", self.tile_depth);
        field("ROW_BLOCKS", self.row_blocks);
        field("COLUMN_BLOCKS", self.column_blocks);
        field("SPLIT_K", self.split_k);
        field("STAGES", self.stages);
        field("PAIRS", self.pairs);
        field("LEFT_WIDTH", self.left_width);
        field("RIGHT_WIDTH", self.right_width);
    }
};

KernelPlan finish(KernelBuilder& builder, const Contraction& contraction, std::int64_t items,
                  const Dimension& tiles, std::int64_t local_bytes = 0) {
    KernelPlan plan = builder.finish(items, tiles, local_bytes);
    plan.operations = contraction.operations();
    return plan;
}

struct Tiling {
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t depth;
    std::int64_t row_blocks;
    std::int64_t column_blocks;
    std::int64_t splits = 1;
    std::int64_t stages = 2;

    std::int64_t item_sums() const { return 16 * row_blocks * column_blocks; }
    std::int64_t items() const { return splits * rows * columns / item_sums(); }
    /// Intel's compiler finds room for three quarters as many words of the next K tile as for sums.
    bool spills(const DeviceProfile& device) const {
        const std::int64_t words = item_sums() + (rows + columns) * depth / items();
        return item_sums() > device.item_sums || 4 * words > 7 * device.item_sums;
    }
    std::int64_t local_bytes() const {
        return 4 * std::max(stages * depth * (rows + columns + 8), splits > 1 ? splits * rows * columns : 0);
    }
};

// clang-format off
constexpr auto tilings = std::to_array<Tiling>({
    {128, 192,  32, 2, 3,  1, 1},
    {128, 128,  32, 2, 2,  1, 1},
    {128,  64,  32, 2, 2,  1, 1},
    {128,  32,  16, 2, 1,  1, 2},
    { 64,  64,  16, 2, 1,  1, 2},
    { 64,  64,  64, 2, 1,  2, 1},
    { 64,  32,  32, 1, 1,  1, 2},
    { 32,  32,  16, 1, 1,  1, 2},
    { 32,  32,  64, 2, 1,  4, 1},
    { 32,  32, 128, 2, 1,  8, 1},
    { 16,  32,  32, 1, 1,  1, 2},
    { 16,  32, 128, 1, 1,  8, 1},
    { 16,  16, 256, 1, 1, 16, 1},
});
// clang-format on

double estimate_tiled(const Contraction& contraction, const Tiling& tiling) {
    // All fitted. Small blocks spend more of their time on local memory, and narrow tiles on global memory.
    constexpr double block_overhead = 0.2;
    constexpr double edge_overhead = 13;
    // The work around the loop, and adding up each split, as so much more depth.
    constexpr double depth_around_the_loop = 50;
    constexpr double depth_of_a_split = 6;
    constexpr double loads_around_the_loop = 8;
    constexpr double spill_overhead = 2;  // Assumed.

    const DeviceProfile& device = contraction.problem().device;
    const double steps = std::ceil(typical(contraction.depth) / tiling.depth);
    const double depth = steps * tiling.depth + depth_around_the_loop +
                         (tiling.splits > 1 ? tiling.splits * depth_of_a_split : 0);
    const double rounds = groups_per_unit(device, contraction.tiles(tiling.rows, tiling.columns));
    const double overhead = 1 + block_overhead / tiling.row_blocks + block_overhead / tiling.column_blocks +
                            edge_overhead / tiling.rows + edge_overhead / tiling.columns +
                            (tiling.spills(device) ? spill_overhead : 0);
    const double operations = 2.0 * tiling.rows * tiling.columns * depth * overhead;
    return rounds * seconds_of_operations(device, operations * device.compute_units) +
           (steps + loads_around_the_loop) * device.latency_seconds + contraction.reorder_seconds();
}

KernelPlan plan_tiled(const Contraction& contraction, const Tiling& tiling) {
    KernelBuilder builder(contraction.problem(), "contraction_tiled");
    contraction.define(builder, 4);
    const bool pairs = contraction.problem().device.has_f16 && contraction.reads_only(ElementType::f16) &&
                       contraction.left_width(2) == 2 && contraction.right_width(2) == 2;
    const std::int64_t word_depth = pairs ? 2 : 1;
    // Up to 16 bytes, as long as all items have something to fetch.
    const auto widest = [&](std::int64_t lines) -> std::int64_t {
        return pairs || (contraction.chunk() > 4 && lines * tiling.depth >= 8 * tiling.items()) ? 8 : 4;
    };
    builder.include(
        TiledParameters{.tile_rows = tiling.rows,
                        .tile_columns = tiling.columns,
                        .tile_depth = tiling.depth,
                        .row_blocks = tiling.row_blocks,
                        .column_blocks = tiling.column_blocks,
                        .split_k = tiling.splits,
                        .stages = tiling.stages,
                        .pairs = pairs,
                        .left_width = contraction.left_width(widest(tiling.rows)) / word_depth,
                        .right_width = contraction.right_width(widest(tiling.columns)) / word_depth});
    return finish(builder, contraction, tiling.items(), contraction.tiles(tiling.rows, tiling.columns),
                  tiling.local_bytes());
}

}  // namespace

Answer contraction_plain(const Problem& problem) {
    Contraction contraction(problem);
    contraction.unify_sources();
    const Dimension results = element_count(problem.output.shape);
    const auto plan = [contraction, results] {
        const std::int64_t items = usual_items(contraction.problem().device);
        KernelBuilder builder(contraction.problem(), "contraction_plain");
        const std::int64_t sums = contraction.problem().operation.sums_per_result;
        contraction.define(builder, sums);
        builder.include(PlainParameters{.sums_per_result = sums});
        return finish(builder, contraction, items, ceil_divide(results, items));
    };
    // Counted roughly. In a window, each step works out its tap and checks its bounds.
    const double step_instructions = contraction.has_window() ? 20 : 3;
    const double depth = typical(contraction.depth) * problem.operation.sums_per_result;
    return std::vector<Offer>{
        {"",
         streaming_seconds(problem, typical(results), depth) +
             seconds_of_operations(problem.device, 2 * step_instructions * typical(results) * depth),
         plan}};
}

Answer contraction_tiled(const Problem& problem) {
    Contraction contraction(problem);
    contraction.unify_sources();
    if (contraction.is_right_packable()) contraction.pack_right();
    std::vector<Offer> offers;
    for (const Tiling& tiling : tilings) {
        if (tiling.items() > problem.device.max_items || tiling.local_bytes() > problem.device.local_bytes)
            continue;
        if (problem.in_megakernel && tiling.items() != megakernel_items) continue;
        const std::string splits = tiling.splits > 1 ? fmt::format(" splits={}", tiling.splits) : "";
        offers.push_back({fmt::format("tile={}x{}{}", tiling.rows, tiling.columns, splits),
                          estimate_tiled(contraction, tiling),
                          [contraction, tiling] { return plan_tiled(contraction, tiling); }});
    }
    if (offers.empty()) return Declined{"no tile fits the device's work-groups and local memory"};
    return offers;
}

}  // namespace clarion
