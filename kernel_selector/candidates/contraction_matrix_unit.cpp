// The offers for kernels/matrix_unit/contraction.cl.

#include "core/errors.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/contraction.hpp"
#include "kernel_selector/candidates/matrix_unit.hpp"

#include <bit>
#include <cmath>

namespace clarion {
namespace {

struct TileParameters {
    Literal tile_rows, tile_columns, row_fragments, column_fragments;

    static constexpr std::string_view file = "matrix_unit/contraction.cl";
    static void fields(auto& self, auto&& field) {
        field("TILE_ROWS", self.tile_rows);
        field("TILE_COLUMNS", self.tile_columns);
        field("ROW_FRAGMENTS", self.row_fragments);
        field("COLUMN_FRAGMENTS", self.column_fragments);
    }
};

constexpr std::int64_t k_tile_bytes = 64;

struct Tiling {
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t items;

    std::int64_t item_sums() const { return rows * columns / items; }
    std::int64_t local_bytes() const { return 2 * (rows + columns) * (k_tile_bytes + 16); }

    /// A sub-group's fragments are a square, or twice as many down as across.
    std::int64_t column_fragments(const MatrixUnit& unit) const {
        return 1 << std::countr_zero<std::uint64_t>(item_sums() / unit.own_sums()) / 2;
    }
    std::int64_t row_fragments(const MatrixUnit& unit) const {
        return item_sums() / unit.own_sums() / column_fragments(unit);
    }
};

constexpr auto tilings =
    std::to_array<Tiling>({{128, 128, 256}, {128, 128, 512}, {128, 64, 256}, {64, 64, 256}, {32, 32, 128}});

double estimate(const Contraction& contraction, const MatrixUnit& unit, const Tiling& tiling) {
    constexpr double edge_overhead = 32;
    constexpr double steps_around_the_loop = 2;
    constexpr double loads_around_the_loop = 8;

    const DeviceProfile& device = contraction.problem().device;
    const double steps = std::ceil(typical(contraction.depth_bytes()) / k_tile_bytes) + steps_around_the_loop;
    const double rounds = groups_per_unit(device, contraction.tiles(tiling.rows, tiling.columns));
    const double overhead = 1 + edge_overhead / tiling.rows + edge_overhead / tiling.columns;
    const double step_seconds =
        overhead * multiply_seconds(device, unit, tiling.rows * tiling.columns, k_tile_bytes,
                                    tiling.row_fragments(unit), tiling.column_fragments(unit));
    return steps * rounds * step_seconds + (steps + loads_around_the_loop) * device.latency_seconds +
           contraction.reorder_seconds();
}

KernelPlan plan(const Contraction& contraction, const MatrixUnit& unit, const Tiling& tiling) {
    const Problem& problem = contraction.problem();
    KernelBuilder builder(problem, "contraction_matrix_unit");
    contraction.define(builder, unit.own_sums());
    include_unit(builder, unit, contraction.element_of(0),
                 contraction.element_of(problem.operation.arity - 1));
    builder.include(TileParameters{.tile_rows = tiling.rows,
                                   .tile_columns = tiling.columns,
                                   .row_fragments = tiling.row_fragments(unit),
                                   .column_fragments = tiling.column_fragments(unit)});
    KernelPlan result =
        builder.finish(tiling.items, contraction.tiles(tiling.rows, tiling.columns), tiling.local_bytes());
    result.operations = contraction.operations();
    return result;
}

}  // namespace

Answer contraction_matrix_unit(const Problem& problem) {
    const auto found = matrix_unit_for(problem);
    if (const auto* declined = std::get_if<Declined>(&found)) return *declined;
    const auto& unit = std::get<MatrixUnit>(found);
    if (std::holds_alternative<MatMul>(problem.operation.primitive) &&
        !std::holds_alternative<Declined>(matvec_portable(problem)))
        return Declined{"so few rows would leave most of a tile idle"};
    Contraction contraction(problem);
    if (const auto declined = contraction.align_to_chunks()) return *declined;

    std::vector<Offer> offers;
    for (const Tiling& tiling : tilings) {
        if (tiling.item_sums() > problem.device.item_sums || tiling.items > problem.device.max_items ||
            tiling.local_bytes() > problem.device.local_bytes)
            continue;
        offers.push_back({fmt::format("tile={}x{} items={}", tiling.rows, tiling.columns, tiling.items),
                          estimate(contraction, unit, tiling),
                          [contraction, unit, tiling] { return plan(contraction, unit, tiling); }});
    }
    if (offers.empty()) return Declined{"no tile fits the device's work-groups and local memory"};
    return offers;
}

}  // namespace clarion
