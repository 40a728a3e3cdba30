#pragma once

// What the candidates for tensor cores share; kernels/tensor_core/tile.cl explains the terms.

#include "kernel_selector/candidates/contraction.hpp"

namespace clarion {

enum class Multiplier { mma_sync, wgmma, emulated };

/// How operands meet on tensor cores; see kernels/tensor_core/split.cl.
struct Arithmetic {
    enum class Type { f16, bf16, tf32, bytes };

    /// What the instruction takes.
    Type type = Type::f16;
    /// The operands are f32, and three products of their parts make one.
    bool is_split = false;

    bool is_tf32() const { return type == Type::tf32; }
    bool is_integer() const { return type == Type::bytes; }
    bool reads_f32() const { return is_split || is_tf32(); }
    /// Its time for some bytes of the depth, against that of f16.
    double effort() const { return !is_split ? 1 : is_tf32() ? 3 : 1.5; }
};

/// The arithmetic for an operation whose items, each judged on its own, have at least so many rows.
Arithmetic arithmetic_for(const Operation& operation, const Dimension& rows);
Arithmetic arithmetic_for(const Contraction& contraction);

/// A row of a K tile, and what one instruction takes of it.
constexpr std::int64_t k_tile_bytes = 128;
constexpr std::int64_t slice_bytes = 32;
constexpr std::int64_t warpgroup_items = 128;
/// Tensor cores round each addition toward zero, which shrinks a sum of split products by about 2e-9 for each
/// step of the depth, and again in each layer. So they sum at most this many K tiles of those.
constexpr std::int64_t longest_split_sum = 24;

struct WarpTiling {
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t warps_down;
    std::int64_t warps_across;

    std::int64_t items() const { return 32 * warps_down * warps_across; }
    std::int64_t sums_per_item() const { return rows * columns / items(); }
    std::int64_t halves() const { return rows / 8 / warps_down; }
};

/// Why this problem cannot use the multiplier, if it cannot.
std::optional<Declined> check_tensor_cores(const Problem& problem, Multiplier multiplier,
                                           Arithmetic arithmetic);

/// Parts of the instruction for a band of so many columns, as string literals of OpenCL C.
struct WgmmaSpelling {
    std::string form, sum_places;
};
WgmmaSpelling spell_wgmma(const Problem& problem, std::int64_t columns, Arithmetic arithmetic);

/// Includes the files that lay out, copy and multiply the tile.
void include_tile(KernelBuilder& builder, const WarpTiling& tiling, Multiplier multiplier,
                  Arithmetic arithmetic);
/// Includes the files that find a contraction's tile and hand it to the epilogue, whose width is
/// `result_width`. Of joined layers, the caller adds the file that stores it.
void include_results(KernelBuilder& builder, const Contraction& contraction, const WarpTiling& tiling,
                     std::int64_t fetch_ahead);
inline std::int64_t result_width(const Contraction& contraction) {
    return contraction.has_unaligned_rows() ? 1 : 8;
}

/// The slices of a K tile that hold any of the depth.
std::int64_t slices_of(const Dimension& depth_bytes);

/// True if the epilogue's operands are the same for all rows.
bool has_only_column_operands(const Problem& problem);
/// The registers that hold the epilogue's operands for so many of an item's half bands.
std::int64_t operand_registers(const Problem& problem, const WarpTiling& tiling, std::int64_t halves);

/// What a compute unit needs for rows x columns sums over `depth_bytes`, at the instruction's full rate.
double multiply_cycles(const DeviceProfile& device, Multiplier multiplier, double rows, double columns,
                       double depth_bytes);

}  // namespace clarion
