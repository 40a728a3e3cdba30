#include "kernel_selector/candidates/tensor_core.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clarion {

namespace {

struct TileParameters {
    Literal tile_rows, tile_columns, warps_down, warps_across;

    static constexpr std::string_view file = "tensor_core/tile.cl";
    static void fields(auto& self, auto&& field) {
        field("TILE_ROWS", self.tile_rows);
        field("TILE_COLUMNS", self.tile_columns);
        field("WARPS_DOWN", self.warps_down);
        field("WARPS_ACROSS", self.warps_across);
    }
};

struct MmaSyncParameters {
    Literal is_tf32;

    static constexpr std::string_view file = "tensor_core/mma_sync.cl";
    static void fields(auto& self, auto&& field) { field("IS_TF32", self.is_tf32); }
};

struct WgmmaParameters {
    Code wgmma_shape, sum_places, matrix_places, sum_operands;

    static constexpr std::string_view file = "tensor_core/wgmma.cl";
    static void fields(auto& self, auto&& field) {
        field("WGMMA_SHAPE", self.wgmma_shape);
        field("SUM_PLACES", self.sum_places);
        field("MATRIX_PLACES", self.matrix_places);
        field("SUM_OPERANDS(band)", self.sum_operands);
    }
};

struct ResultsParameters {
    Literal rows_fit, columns_fit, panels, fetch_ahead;

    static constexpr std::string_view file = "tensor_core/results.cl";
    static void fields(auto& self, auto&& field) {
        field("ROWS_FIT", self.rows_fit);
        field("COLUMNS_FIT", self.columns_fit);
        field("PANELS", self.panels);
        field("FETCH_AHEAD", self.fetch_ahead);
    }
};

/// Spells out the instruction for a band of so many columns.
WgmmaParameters spell_wgmma(std::int64_t columns) {
    const Integers sums = axis_range(0, columns / 2);
    return {.wgmma_shape = fmt::format(R"("m64n{}k16")", columns),
            .sum_places = '"' + join(map(sums, [](auto sum) { return fmt::format("%{}", sum); }), ",") + '"',
            .matrix_places = fmt::format(R"("%{}, %{}")", sums.size(), sums.size() + 1),
            .sum_operands = join(map(sums, [](auto sum) { return fmt::format(R"("+f"(band[{}]))", sum); }))};
}

MatrixInstruction instruction_of(Multiplier multiplier) {
    return multiplier == Multiplier::wgmma ? MatrixInstruction::wgmma : MatrixInstruction::mma_sync;
}

}  // namespace

std::optional<Declined> check_tensor_cores(const Problem& problem, Multiplier multiplier) {
    if (multiplier != Multiplier::emulated && !problem.device.has(instruction_of(multiplier)))
        return Declined{fmt::format("it needs NVIDIA {}, with vendor kernels allowed",
                                    multiplier == Multiplier::wgmma ? "sm_90" : "sm_80 or later")};
    const bool takes_tf32 = multiplier == Multiplier::mma_sync && problem.operation.allows_tf32 &&
                            !std::holds_alternative<Attention>(problem.operation.primitive);
    if (problem.operation.precision != ElementType::f16 && !takes_tf32)
        return Declined{"the precision is not f16"};
    return {};
}

void include_tile(KernelBuilder& builder, const WarpTiling& tiling, Multiplier multiplier) {
    builder.include(TileParameters{.tile_rows = tiling.rows,
                                   .tile_columns = tiling.columns,
                                   .warps_down = tiling.warps_down,
                                   .warps_across = tiling.warps_across});
    if (multiplier == Multiplier::emulated) return builder.include("tensor_core/emulated.cl");
    builder.include("tensor_core/copy_ptx.cl");
    if (multiplier == Multiplier::mma_sync)
        builder.include(MmaSyncParameters{.is_tf32 = builder.problem().operation.allows_tf32});
    else
        builder.include(spell_wgmma(tiling.columns / tiling.warps_across));
}

void include_results(KernelBuilder& builder, const Contraction& contraction, const WarpTiling& tiling,
                     std::int64_t panels, std::int64_t fetch_ahead) {
    builder.include(ResultsParameters{.rows_fit = is_multiple(contraction.rows, tiling.rows),
                                      .columns_fit = is_multiple(contraction.columns, tiling.columns),
                                      .panels = panels,
                                      .fetch_ahead = fetch_ahead});
}

std::int64_t slices_of(const Dimension& depth_bytes) {
    const std::int64_t bytes = depth_bytes.is_constant() ? depth_bytes.value() : k_tile_bytes;
    return ceil_divide(std::min(bytes, k_tile_bytes), slice_bytes);
}

std::int64_t operand_registers(const Problem& problem, const WarpTiling& tiling, std::int64_t halves) {
    std::int64_t registers = 0;
    for (const Layout& operand : std::span(problem.inputs).subspan(problem.operation.arity)) {
        // A bias is the same for all halves.
        const bool is_full = element_count(operand.shape) == element_count(problem.output.shape);
        const std::int64_t values =
            tiling.sums_per_item() / tiling.halves() * std::min(halves, is_full ? tiling.halves() : 1);
        registers += values * size_of(operand.element) / 4;
    }
    return registers;
}

double multiply_cycles(const DeviceProfile& device, Multiplier multiplier, double rows, double columns,
                       double depth_bytes) {
    // The emulation takes the tiles that an A100 would.
    constexpr double emulated_operations_per_cycle = 2048;
    const double operations_per_cycle = multiplier == Multiplier::emulated
                                            ? emulated_operations_per_cycle
                                            : device.matrix_instructions.at(instruction_of(multiplier));
    return rows * columns * depth_bytes / operations_per_cycle;  // Two operations for two bytes.
}

}  // namespace clarion
