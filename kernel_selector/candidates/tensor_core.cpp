#include "kernel_selector/candidates/tensor_core.hpp"

#include "core/enum_names.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"

#include <cmath>

namespace clarion {

namespace {

struct TileParameters {
    Literal tile_rows, tile_columns, warps_down, warps_across, is_integer;

    static constexpr std::string_view file = "tensor_core/tile.cl";
    static void fields(auto& self, auto&& field) {
        field("TILE_ROWS", self.tile_rows);
        field("TILE_COLUMNS", self.tile_columns);
        field("WARPS_DOWN", self.warps_down);
        field("WARPS_ACROSS", self.warps_across);
        field("IS_INTEGER", self.is_integer);
    }
};

struct EmulatedParameters {
    Literal is_tf32, is_split;

    static constexpr std::string_view file = "tensor_core/emulated.cl";
    static void fields(auto& self, auto&& field) {
        field("IS_TF32", self.is_tf32);
        field("IS_SPLIT", self.is_split);
    }
};

struct MmaSyncParameters {
    Code mma_form;
    Literal is_tf32, is_split;

    static constexpr std::string_view file = "tensor_core/mma_sync.cl";
    static void fields(auto& self, auto&& field) {
        field("MMA_FORM", self.mma_form);
        field("IS_TF32", self.is_tf32);
        field("IS_SPLIT", self.is_split);
    }
};

struct WgmmaParameters {
    Code wgmma_form, sum_places, matrix_places, sum_operands;
    Literal is_tf32;

    static constexpr std::string_view file = "tensor_core/wgmma.cl";
    static void fields(auto& self, auto&& field) {
        field("WGMMA_FORM", self.wgmma_form);
        field("SUM_PLACES", self.sum_places);
        field("MATRIX_PLACES", self.matrix_places);
        field("SUM_OPERANDS(band)", self.sum_operands);
        field("IS_TF32", self.is_tf32);
    }
};

struct CornerParameters {
    Literal rows_fit, columns_fit, panels, stores_unaligned;

    static constexpr std::string_view file = "tensor_core/corner.cl";
    static void fields(auto& self, auto&& field) {
        field("ROWS_FIT", self.rows_fit);
        field("COLUMNS_FIT", self.columns_fit);
        field("PANELS", self.panels);
        field("STORES_UNALIGNED", self.stores_unaligned);
    }
};

struct OperandsParameters {
    Literal is_inner, fetch_ahead;

    static constexpr std::string_view file = "tensor_core/operands.cl";
    static void fields(auto& self, auto&& field) {
        field("IS_INNER", self.is_inner);
        field("FETCH_AHEAD", self.fetch_ahead);
    }
};

struct UnalignedResultsParameters {
    Literal share_operands;

    static constexpr std::string_view file = "tensor_core/unaligned_results.cl";
    static void fields(auto& self, auto&& field) { field("SHARE_OPERANDS", self.share_operands); }
};

/// The end of an instruction's shape, and its types: of the sums, the left and the right operand.
std::array<std::string, 4> spell_types(const Problem& problem, Arithmetic arithmetic) {
    const auto byte = [&](std::size_t input) {
        return problem.inputs[input].element == ElementType::i8 ? "s8" : "u8";
    };
    if (arithmetic.is_integer()) return {"k32", "s32", byte(0), byte(1)};
    const std::string type(enum_name(arithmetic.type));
    return {arithmetic.is_tf32() ? "k8" : "k16", "f32", type, type};
}

WgmmaParameters wgmma_parameters(const Problem& problem, std::int64_t columns, Arithmetic arithmetic) {
    const Integers sums = axis_range(0, columns / 2);
    const WgmmaSpelling spelling = spell_wgmma(problem, columns, arithmetic);
    return {.wgmma_form = spelling.form,
            .sum_places = spelling.sum_places,
            .matrix_places = fmt::format(R"("%{}, %{}")", sums.size(), sums.size() + 1),
            .sum_operands =
                join(map(sums, [](auto sum) { return fmt::format("SUM_CONSTRAINT(band[{}])", sum); })),
            .is_tf32 = arithmetic.is_tf32()};
}

MatrixInstruction instruction_of(Multiplier multiplier) {
    return multiplier == Multiplier::wgmma ? MatrixInstruction::wgmma : MatrixInstruction::mma_sync;
}

double operations_per_cycle(const DeviceProfile& device, Multiplier multiplier) {
    // The emulation takes the tiles that an A100 would.
    constexpr double emulated = 2048;
    return multiplier == Multiplier::emulated ? emulated
                                              : device.matrix_instructions.at(instruction_of(multiplier));
}

std::int64_t panels_of(const Contraction& contraction, const WarpTiling& tiling) {
    // A third of Hopper's L2 cache, whose two halves each keep a copy of what all units read.
    constexpr double cached_bytes = 16 << 20;
    constexpr std::int64_t narrowest = 4;
    if (!contraction.columns.is_constant() || contraction.problem().is_provisional) return 1;
    const std::int64_t panels =
        std::llround(std::ceil(typical(contraction.columns * contraction.depth_bytes()) / cached_bytes));
    return panels > 1 && panels * narrowest <= ceil_divide(contraction.columns.value(), tiling.columns)
               ? panels
               : 1;
}

/// With every symbol at 1, or 0 if the size then has no value.
std::int64_t least(const Dimension& size) try {
    Bindings ones;
    for (const std::string& symbol : size.symbols()) ones.emplace(symbol, 1);
    return size.substitute(ones).value();
} catch (const Error&) {
    return 0;
}

}  // namespace

Arithmetic arithmetic_for(const Operation& operation, const Dimension& rows) {
    using enum Arithmetic::Type;
    if (operation.precision == ElementType::i32) return {bytes};
    if (operation.precision != ElementType::f32)
        return {operation.precision == ElementType::bf16 ? bf16 : f16};
    if (operation.products == Products::tf32) return {tf32};
    // A single row, such as the logits of one token, can be far more sensitive than many together. With few
    // rows, more products also cost nothing beside reading the weights.
    constexpr std::int64_t many_rows = 32;
    return {least(rows) >= many_rows ? bf16 : tf32, true};
}

Arithmetic arithmetic_for(const Contraction& contraction) {
    const Operation& operation = contraction.problem().operation;
    const bool is_image = std::holds_alternative<Convolution>(operation.primitive);
    return arithmetic_for(operation, is_image
                                         ? static_cast<std::int64_t>(std::min(typical(contraction.rows), 1e9))
                                         : contraction.rows);
}

std::optional<Declined> check_tensor_cores(const Problem& problem, Multiplier multiplier,
                                           Arithmetic arithmetic) {
    if (multiplier != Multiplier::emulated && !problem.device.has(instruction_of(multiplier)))
        return Declined{fmt::format("it needs NVIDIA {}, with vendor kernels allowed",
                                    multiplier == Multiplier::wgmma ? "sm_90" : "sm_75 or later")};
    if (multiplier == Multiplier::mma_sync && !problem.device.has_inline_ptx &&
        arithmetic.type != Arithmetic::Type::f16 && !arithmetic.is_integer())
        return Declined{"Turing's tensor cores take only f16 and bytes"};
    if (!arithmetic.is_split) return {};
    if (problem.operation.products == Products::exact) return Declined{"the precision asks for exact f32"};
    if (multiplier == Multiplier::wgmma && arithmetic.is_tf32())
        return Declined{"f32 of few rows needs more precise parts than it has"};
    if (operations_per_cycle(problem.device, multiplier) / (2 * arithmetic.effort()) <
        problem.device.unit_operations_per_cycle)
        return Declined{"on this device, three products of parts take longer than one in f32"};
    return {};
}

WgmmaSpelling spell_wgmma(const Problem& problem, std::int64_t columns, Arithmetic arithmetic) {
    const auto places = map(axis_range(0, columns / 2), [](auto sum) { return fmt::format("%{}", sum); });
    return {.form = fmt::format(R"("m64n{}{}")", columns, join(spell_types(problem, arithmetic), ".")),
            .sum_places = '"' + join(places, ",") + '"'};
}

void include_tile(KernelBuilder& builder, const WarpTiling& tiling, Multiplier multiplier,
                  Arithmetic arithmetic) {
    builder.include(TileParameters{.tile_rows = tiling.rows,
                                   .tile_columns = tiling.columns,
                                   .warps_down = tiling.warps_down,
                                   .warps_across = tiling.warps_across,
                                   .is_integer = arithmetic.is_integer()});
    if (multiplier == Multiplier::emulated)
        return builder.include(
            EmulatedParameters{.is_tf32 = arithmetic.is_tf32(), .is_split = arithmetic.is_split});
    builder.include("tensor_core/copy_ptx.cl");
    if (builder.problem().operation.precision == ElementType::f32) builder.include("tensor_core/split.cl");
    if (multiplier == Multiplier::wgmma)
        return builder.include(
            wgmma_parameters(builder.problem(), tiling.columns / tiling.warps_across, arithmetic));
    const auto [depth, sum, left, right] = spell_types(builder.problem(), arithmetic);
    const std::string turings_shape = arithmetic.is_integer() ? "m8n8k16" : "m16n8k8";
    const std::string shape = builder.problem().device.has_inline_ptx ? "m16n8" + depth : turings_shape;
    builder.include(MmaSyncParameters{
        .mma_form = fmt::format(R"("{0}.row.col.{1}.{2}.{3}.{1}")", shape, sum, left, right),
        .is_tf32 = arithmetic.is_tf32(),
        .is_split = arithmetic.is_split});
}

void include_results(KernelBuilder& builder, const Contraction& contraction, const WarpTiling& tiling,
                     std::int64_t fetch_ahead) {
    const bool stores_unaligned = contraction.has_unaligned_rows();
    const bool is_inner = !builder.problem().layers.empty();
    builder.include(CornerParameters{.rows_fit = contraction.fits(contraction.rows, tiling.rows),
                                     .columns_fit = contraction.fits(contraction.columns, tiling.columns),
                                     .panels = is_inner ? 1 : panels_of(contraction, tiling),
                                     .stores_unaligned = stores_unaligned});
    if (stores_unaligned)
        return builder.include(
            UnalignedResultsParameters{.share_operands = has_only_column_operands(contraction.problem())});
    builder.include(OperandsParameters{.is_inner = is_inner, .fetch_ahead = fetch_ahead});
    if (!is_inner) builder.include("tensor_core/results.cl");
}

std::int64_t slices_of(const Dimension& depth_bytes) {
    const std::int64_t bytes = depth_bytes.is_constant() ? depth_bytes.value() : k_tile_bytes;
    return ceil_divide(std::min(bytes, k_tile_bytes), slice_bytes);
}

bool has_only_column_operands(const Problem& problem) {
    const bool is_image = std::holds_alternative<Convolution>(problem.operation.primitive);
    return has_only_channel_operands(problem, is_image ? 1 : std::ssize(problem.output.shape) - 1);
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
    return registers / problem.operation.sums_per_result;
}

double multiply_cycles(const DeviceProfile& device, Multiplier multiplier, double rows, double columns,
                       double depth_bytes) {
    return rows * columns * depth_bytes /
           operations_per_cycle(device, multiplier);  // Two operations for two bytes.
}

}  // namespace clarion
