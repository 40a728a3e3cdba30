#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/matvec.hpp"
#include "kernel_selector/candidates/warp_halves.hpp"

#include <bit>

namespace clarion {
namespace {

struct RowsParameters {
    Literal bits;

    static constexpr std::string_view file = "matvec/rows.cl";
    static void fields(auto& self, auto&& field) { field("BITS", self.bits); }
};

struct StageRowsParameters {
    Literal slab_steps, row_items, only_copies;

    static constexpr std::string_view file = "matvec/stage_rows.cl";
    static void fields(auto& self, auto&& field) {
        field("SLAB_STEPS", self.slab_steps);
        field("ROW_ITEMS", self.row_items);
        field("ONLY_COPIES", self.only_copies);
    }
};

struct MmaSyncParameters {
    Literal passes, bands, ring, block_chunks, has_zeros;

    static constexpr std::string_view file = "matvec/mma_sync.cl";
    static void fields(auto& self, auto&& field) {
        field("PASSES", self.passes);
        field("BANDS", self.bands);
        field("RING", self.ring);
        field("BLOCK_CHUNKS", self.block_chunks);
        field("HAS_ZEROS", self.has_zeros);
    }
};

/// True for rows that are halves already, and have no prologue.
bool only_copies(const Matvec& matvec) {
    return !matvec.prologue.epsilon && !matvec.prologue.has_factors &&
           matvec.problem.inputs[0].element == matvec.problem.operation.precision;
}

/// How the kernel cuts a product, and its local memory.
struct Stream {
    Stream(const Matvec& matvec, std::int64_t tiles_per_unit)
        : streams_rows(only_copies(matvec) && matvec.rows.value() > most_staged_rows) {
        const std::int64_t rows = matvec.rows.value();
        const std::int64_t budget = streaming_local_bytes(matvec.problem.device, rows);
        cut_columns(matvec, tiles_per_unit, budget);

        // The rows get half of the rest, or three quarters if there are many, and the ring what is left.
        const std::int64_t step_depth = step_bytes * 8 / matvec.bits();
        const std::int64_t steps = ceil_divide(matvec.depth, step_depth);
        if (!streams_rows) {
            const std::int64_t slab_bytes = (budget - local_bytes) * (rows <= most_staged_rows ? 4 : 6) / 8;
            slab_steps = ceil_divide(
                steps, ceil_divide(steps, std::max<std::int64_t>(slab_bytes / (rows * step_depth * 2), 1)));
            local_bytes += rows * (slab_steps * step_depth * 2 + 64);
        }

        const std::int64_t ring_step_bytes = bands * band_columns * step_bytes;
        ring = std::clamp<std::int64_t>((budget - local_bytes) / ring_step_bytes, 1, passes * steps);
        local_bytes += ring * ring_step_bytes;
    }

    void cut_columns(const Matvec& matvec, std::int64_t tiles_per_unit, std::int64_t budget) {
        // A band's scales and sums stay in local memory until the tile ends, and get a third of it.
        const auto pitch = [](std::int64_t bytes) { return (ceil_divide(bytes, 16) | 1) * 16; };
        std::int64_t band_bytes = band_columns * matvec.rows.value() * 4 * (megakernel_items / 32);
        if (const auto& packing = matvec.prologue.packing) {
            const std::int64_t blocks = matvec.depth / packing->block;
            band_bytes += band_columns * (pitch(2 * blocks) + (matvec.has_zeros() ? pitch(blocks) : 0));
        }
        const std::int64_t most_bands = std::clamp<std::int64_t>(
            budget / 3 / band_bytes / 2 * 2, 1, streams_rows ? most_pass_bands : most_tile_bands);
        std::int64_t tile_bands = ceil_divide(ceil_divide(matvec.columns, band_columns),
                                              matvec.problem.device.compute_units * tiles_per_unit);
        // Two bands share what they read of the rows, which is worth a few tiles less.
        if (matvec.prologue.packing && tile_bands > 4 && !streams_rows) tile_bands = round_up(tile_bands, 2);
        tile_bands = std::min(tile_bands, most_bands);
        bands = streams_rows ? tile_bands : tile_bands % 2 == 0 ? 2 : 1;
        passes = tile_bands / bands;
        tiles = ceil_divide(matvec.columns, band_columns * tile_bands);
        local_bytes = tile_bands * band_bytes;
    }

    static constexpr std::int64_t band_columns = 8;
    /// An item keeps the epilogue's operands of a tile in registers, and the sums of a pass.
    static constexpr std::int64_t most_tile_bands = 16;
    static constexpr std::int64_t most_pass_bands = 8;
    static constexpr std::int64_t most_staged_rows = 2;
    /// Of each column.
    static constexpr std::int64_t step_bytes = 512;

    bool streams_rows;
    std::int64_t bands = 0, passes = 0, tiles = 0, slab_steps = 0, ring = 0, local_bytes = 0;
};

KernelPlan plan(const Matvec& matvec, const Stream& stream) {
    const std::optional<Dequantize>& packing = matvec.prologue.packing;
    KernelBuilder builder(matvec.problem, "matvec_mma_sync");
    matvec.define(builder, 8, 2);
    include_warp_halves(builder, matvec.problem.operation.precision);
    builder.include(RowsParameters{.bits = matvec.bits()});
    if (stream.streams_rows)
        builder.include("matvec/stream_rows.cl");
    else
        builder.include(StageRowsParameters{.slab_steps = stream.slab_steps,
                                            .row_items = megakernel_items /
                                                         std::bit_ceil<std::uint64_t>(matvec.rows.value()),
                                            .only_copies = only_copies(matvec)});
    builder.include(MmaSyncParameters{.passes = stream.passes,
                                      .bands = stream.bands,
                                      .ring = stream.ring,
                                      .block_chunks = packing ? packing->block * packing->bits / 128 : 1,
                                      .has_zeros = matvec.has_zeros()});
    KernelPlan result = matvec.finish(builder, megakernel_items, stream.tiles, stream.local_bytes);
    result.source.awaits_inputs = matvec.has_constant_weights();
    return result;
}

}  // namespace

Answer matvec_mma_sync(const Problem& problem) {
    if (!has_warp_halves(problem.device)) return Declined{"the device has no mma.sync"};
    if (const auto objection = Matvec::objection(problem)) return *objection;
    const Matvec matvec(problem);
    const std::optional<Dequantize>& packing = matvec.prologue.packing;
    if (packing ? problem.operation.precision != ElementType::f16 : !is_half(problem.operation.precision))
        return Declined{"the precision is not f16, or bf16 with dense weights"};
    if (packing && (packing->bits < 4 || packing->block * packing->bits % 128 != 0))
        return Declined{"a block is not a multiple of 16 bytes of 4 or 8 bits"};

    // Two tiles for each unit were the fastest on an H200. The others are for the tuner.
    std::vector<Offer> offers;
    for (const std::int64_t tiles_per_unit : {2, 4, 1}) {
        const Stream stream(matvec, tiles_per_unit);
        if (stream.local_bytes > most_stage_local_bytes(problem.device)) continue;
        // Loading the weights, the rows and the epilogue's operands.
        constexpr double latencies = 3;
        offers.push_back({fmt::format("tiles_per_unit={}", tiles_per_unit),
                          matvec.stream_seconds() + latencies * problem.device.latency_seconds,
                          [matvec, stream] { return plan(matvec, stream); }, true});
    }
    if (offers.empty()) return Declined{"the rows do not fit in local memory"};
    return offers;
}

}  // namespace clarion
