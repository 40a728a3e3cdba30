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

struct TiledParameters {
    Literal tile_rows, tile_columns, tile_depth, row_blocks, column_blocks, left_width, right_width;

    static constexpr std::string_view file = "contraction/tiled.cl";
    static void fields(auto& self, auto&& field) {
        field("TILE_ROWS", self.tile_rows);
        field("TILE_COLUMNS", self.tile_columns);
        field("TILE_DEPTH", self.tile_depth);
        field("ROW_BLOCKS", self.row_blocks);
        field("COLUMN_BLOCKS", self.column_blocks);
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

    std::int64_t item_sums() const { return 16 * row_blocks * column_blocks; }
    std::int64_t items() const { return rows * columns / item_sums(); }
    std::int64_t local_bytes() const { return 2 * depth * (rows + columns + 8) * 4; }
};

constexpr auto tilings = std::to_array<Tiling>({
    {128, 128, 8, 2, 2},
    {128, 64, 16, 2, 2},
    {128, 32, 16, 2, 1},
    {64, 64, 16, 2, 1},
    {64, 32, 32, 1, 1},
    {32, 32, 16, 1, 1},
    {16, 32, 32, 1, 1},
});

double estimate_tiled(const Contraction& contraction, const Tiling& tiling) {
    // All fitted. Small blocks spend more of their time on local memory, and narrow tiles on global memory.
    constexpr double block_overhead = 0.3;
    constexpr double edge_overhead = 8;
    constexpr double steps_around_the_loop = 2;
    constexpr double loads_around_the_loop = 8;
    constexpr double spill_overhead = 2;  // Assumed.

    const DeviceProfile& device = contraction.problem().device;
    const double steps = std::ceil(typical(contraction.depth) / tiling.depth) + steps_around_the_loop;
    const double rounds = groups_per_unit(device, contraction.tiles(tiling.rows, tiling.columns));
    const double overhead = 1 + block_overhead / tiling.row_blocks + block_overhead / tiling.column_blocks +
                            edge_overhead / tiling.rows + edge_overhead / tiling.columns +
                            (tiling.item_sums() > device.item_sums ? spill_overhead : 0);
    const double step_operations = 2.0 * tiling.rows * tiling.columns * tiling.depth * overhead;
    return steps * rounds * seconds_of_operations(device, step_operations * device.compute_units) +
           (steps + loads_around_the_loop) * device.latency_seconds + contraction.reorder_seconds();
}

KernelPlan plan_tiled(const Contraction& contraction, const Tiling& tiling) {
    KernelBuilder builder(contraction.problem(), "contraction_tiled");
    contraction.define(builder, 4);
    builder.include(TiledParameters{.tile_rows = tiling.rows,
                                    .tile_columns = tiling.columns,
                                    .tile_depth = tiling.depth,
                                    .row_blocks = tiling.row_blocks,
                                    .column_blocks = tiling.column_blocks,
                                    .left_width = contraction.left_width(4),
                                    .right_width = contraction.right_width(4)});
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
        contraction.define(builder, 1);
        builder.include("contraction/plain.cl");
        return finish(builder, contraction, items, ceil_divide(results, items));
    };
    // Counted roughly. In a window, each step works out its tap and checks its bounds.
    const double step_instructions = contraction.has_window() ? 20 : 3;
    const double depth = typical(contraction.depth);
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
        offers.push_back({fmt::format("tile={}x{}", tiling.rows, tiling.columns),
                          estimate_tiled(contraction, tiling),
                          [contraction, tiling] { return plan_tiled(contraction, tiling); }});
    }
    if (offers.empty()) return Declined{"no tile fits the device's work-groups and local memory"};
    return offers;
}

}  // namespace clarion
