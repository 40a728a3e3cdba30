// The tiers of contraction that need no vendor's instructions: plain, tiled for GPUs, vector for CPUs.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/contraction.hpp"
#include "kernel_selector/chain_source.hpp"

#include <array>
#include <cmath>

namespace clarion {
namespace {

KernelPlan finish(KernelBuilder& builder, const Contraction& contraction, std::string_view file,
                  std::int64_t width, std::int64_t items, const Dimension& tiles,
                  std::int64_t local_bytes = 0) {
    std::vector<std::string_view> files = contraction.define(builder, width);
    files.push_back(file);
    KernelPlan plan = builder.finish(files, items, tiles, local_bytes);
    plan.operations = contraction.operations();
    return plan;
}

/// The sources of a convolution are read through one pointer type.
void unify_sources(Contraction& contraction) {
    const Problem& problem = contraction.problem();
    for (const Layout& source : std::span(problem.inputs).first(problem.operation.arity - 1))
        if (source.element != problem.inputs[0].element) contraction.pack_left();
}

struct Tiling {
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t depth;
    std::int64_t row_blocks;
    std::int64_t column_blocks;

    std::int64_t items() const { return rows * columns / (16 * row_blocks * column_blocks); }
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
    const DeviceFacts& device = contraction.problem().device;
    const Rates rates(device);
    const double steps = std::ceil(typical(contraction.depth) / tiling.depth) + 2;
    const double rounds =
        std::ceil(typical(contraction.tiles(tiling.rows, tiling.columns)) / device.compute_units);
    // Small blocks and narrow tiles spend more of their time on loads.
    const double overhead =
        1 + 0.3 / tiling.row_blocks + 0.3 / tiling.column_blocks + 8.0 / tiling.rows + 8.0 / tiling.columns;
    const double step_seconds = 2.0 * tiling.rows * tiling.columns * tiling.depth * overhead *
                                device.compute_units / rates.scalar_operations_per_second;
    return steps * (rounds * step_seconds + rates.latency_seconds) + 8 * rates.latency_seconds +
           contraction.reorder_seconds();
}

KernelPlan plan_tiled(const Contraction& contraction, const Tiling& tiling) {
    KernelBuilder builder(contraction.problem(), "contraction_tiled");
    builder.constant("TILE_ROWS", tiling.rows);
    builder.constant("TILE_COLUMNS", tiling.columns);
    builder.constant("TILE_DEPTH", tiling.depth);
    builder.constant("ROW_BLOCKS", tiling.row_blocks);
    builder.constant("COLUMN_BLOCKS", tiling.column_blocks);
    builder.constant("LEFT_WIDTH", contraction.left_width(4));
    builder.constant("RIGHT_WIDTH", contraction.right_width(4));
    return finish(builder, contraction, "contraction/tiled.cl", 4, tiling.items(),
                  contraction.tiles(tiling.rows, tiling.columns), tiling.local_bytes());
}

}  // namespace

Answer contraction_plain(const Problem& problem) {
    Contraction contraction(problem);
    unify_sources(contraction);
    const Dimension results = element_count(problem.output.shape);
    const auto plan = [contraction, results] {
        const std::int64_t items = usual_items(contraction.problem().device);
        KernelBuilder builder(contraction.problem(), "contraction_plain");
        return finish(builder, contraction, "contraction/plain.cl", 1, items, ceil_divide(results, items));
    };
    return std::vector<Offer>{
        {"", streaming_seconds(problem, typical(results), typical(contraction.depth)), plan}};
}

Answer contraction_tiled(const Problem& problem) {
    Contraction contraction(problem);
    unify_sources(contraction);
    if (contraction.is_right_packable()) contraction.pack_right();
    std::vector<Offer> offers;
    for (const Tiling& tiling : tilings) {
        if (tiling.items() > problem.device.max_items || tiling.local_bytes() > problem.device.local_bytes)
            continue;
        if (problem.in_chain && tiling.items() != chain_items) continue;
        offers.push_back({fmt::format("tile={}x{}", tiling.rows, tiling.columns),
                          estimate_tiled(contraction, tiling),
                          [contraction, tiling] { return plan_tiled(contraction, tiling); }});
    }
    if (offers.empty()) return Declined{"no tile fits the device's work-groups and local memory"};
    return offers;
}

Answer contraction_vector(const Problem& problem) {
    if (!problem.device.is_cpu) return Declined{"the device is not a CPU"};
    Contraction contraction(problem);
    if (contraction.batches != 1) return Declined{"the right operand differs between batches or groups"};
    if (contraction.columns == 1) return Declined{"there is only one column"};
    unify_sources(contraction);
    if (!contraction.is_left_contiguous()) contraction.pack_left();

    const std::int64_t width = std::clamp<std::int64_t>(problem.device.vector_width, 4, 16);
    const std::int64_t registers = width == 16 ? 28 : 12;  // Of 32 or 16, less those for the operands.
    std::vector<Offer> offers;
    for (const std::int64_t vectors : {4, 2, 1}) {
        // More than 8 rows would not have a register each for their addresses.
        const std::int64_t rows = std::min<std::int64_t>((registers - vectors) / vectors, 8);
        Contraction blocked = contraction;
        blocked.block_right(vectors * width);
        const Dimension tiles = blocked.tiles(rows, vectors * width);
        const double cycles = typical(tiles * blocked.depth) * std::max(rows * vectors, rows + vectors) * 0.6;
        const auto plan = [blocked, rows, vectors, width, tiles] {
            KernelBuilder builder(blocked.problem(), "contraction_vector");
            builder.constant("TILE_ROWS", rows);
            builder.constant("VECTORS", vectors);
            builder.size("RUN", blocked.left_run());
            return finish(builder, blocked, "contraction/vector.cl", width, 1, tiles);
        };
        const double seconds =
            cycles / problem.device.compute_units / Rates(problem.device).cycles_per_second;
        offers.push_back(
            {fmt::format("tile={}x{}", rows, vectors * width), seconds + blocked.reorder_seconds(), plan});
    }
    return offers;
}

}  // namespace clarion
