// Products of a few rows, whose time goes into reading weights, and the unpacking of weights for more rows.

#include "core/decoding.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/warp_halves.hpp"

#include <bit>
#include <numeric>

namespace clarion {
namespace {

struct LevelsParameters {
    Literal bits, block, has_zeros;

    static constexpr std::string_view file = "matvec/levels.cl";
    static void fields(auto& self, auto&& field) {
        field("BITS", self.bits);
        field("BLOCK", self.block);
        field("HAS_ZEROS", self.has_zeros);
    }
};

struct DequantizeParameters {
    Size elements;

    static constexpr std::string_view file = "matvec/dequantize.cl";
    static void fields(auto& self, auto&& field) { field("ELEMENTS", self.elements); }
};

struct MatvecParameters {
    Size rows;
    Literal columns, depth, is_packed, normalizes, has_factors;
    Number epsilon;

    static constexpr std::string_view file = "matvec/matvec.cl";
    static void fields(auto& self, auto&& field) {
        field("ROWS", self.rows);
        field("COLUMNS", self.columns);
        field("DEPTH", self.depth);
        field("IS_PACKED", self.is_packed);
        field("NORMALIZES", self.normalizes);
        field("HAS_FACTORS", self.has_factors);
        field("EPSILON", self.epsilon);
    }
};

struct PortableParameters {
    Literal lanes, tile_rows, tile_columns;

    static constexpr std::string_view file = "matvec/portable.cl";
    static void fields(auto& self, auto&& field) {
        field("LANES", self.lanes);
        field("TILE_ROWS", self.tile_rows);
        field("TILE_COLUMNS", self.tile_columns);
    }
};

struct StageRowsParameters {
    Literal bits, slab_steps, row_items, only_copies;

    static constexpr std::string_view file = "matvec/stage_rows.cl";
    static void fields(auto& self, auto&& field) {
        field("BITS", self.bits);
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

void read_dense(KernelBuilder& builder, const std::string& name, std::size_t input, ElementType element) {
    builder.demand(input, Layout::row_major({element, builder.problem().inputs[input].shape}));
    builder.read(name, input);
}

/// The scales, and the zeros if there are any, are the primitive's last inputs. Says whether there are.
bool read_levels(KernelBuilder& builder, std::size_t levels, std::size_t scales) {
    const Operation& operation = builder.problem().operation;
    read_dense(builder, "levels", levels, ElementType::u8);
    read_dense(builder, "scales", scales, operation.precision);
    if (scales + 1 == operation.arity) return false;
    read_dense(builder, "zeros", scales + 1, ElementType::u8);
    return true;
}

/// A matmul as both tiers see it.
struct Matvec {
    explicit Matvec(const Problem& given)
        : problem(given),
          prologue(given.operation.prologue.value_or(Prologue())),
          row_axes(axis_range(0, std::ssize(given.inputs[0].shape) - 1)),
          rows(extent(given.inputs[0].shape, row_axes)),
          columns(given.output.shape.back().value()),
          depth(prologue.packing ? given.inputs[1].shape[1].value() * 8 / prologue.packing->bits
                                 : given.inputs[1].shape[0].value()) {}

    std::int64_t bits() const {
        return prologue.packing ? prologue.packing->bits : 8 * size_of(problem.operation.precision);
    }
    std::size_t scales_input() const { return prologue.has_factors ? 3 : 2; }
    bool has_zeros() const { return prologue.packing && scales_input() + 1 < problem.operation.arity; }
    bool is_left_ready() const {
        return !prologue.epsilon && !prologue.has_factors &&
               problem.inputs[0].element == problem.operation.precision;
    }
    std::int64_t line_bytes() const { return depth * bits() / 8; }
    double stream_seconds() const {
        return seconds_of_bytes(problem.device, static_cast<double>(columns * line_bytes()));
    }

    /// The rows are read in aligned runs of `run`.
    void define(KernelBuilder& builder, std::int64_t run, std::int64_t width) const {
        const Grouping groups{row_axes, {std::ssize(row_axes)}};
        const auto read_rows = [&](const std::string& name, std::size_t input) {
            Layout layout = problem.inputs[input];
            if (!is_aligned(layout.broadcast(problem.inputs[0].shape), groups, run))
                layout = Layout::row_major(layout.type());
            builder.demand(input, layout);
            builder.read(name, input, layout.broadcast(problem.inputs[0].shape), groups);
        };
        read_rows("left", 0);
        if (prologue.has_factors) read_rows("factors", 2);
        if (prologue.packing) {
            read_levels(builder, 1, scales_input());
        } else {
            builder.demand(1, dense_weights(problem));
            builder.read("right", 1);
        }
        builder.include(MatvecParameters{.rows = rows,
                                         .columns = columns,
                                         .depth = depth,
                                         .is_packed = prologue.packing.has_value(),
                                         .normalizes = prologue.epsilon.has_value(),
                                         .has_factors = prologue.has_factors,
                                         .epsilon = prologue.epsilon.value_or(0)});
        builder.epilogue({problem.output.shape, {{}, groups[0], groups[1]}}, width);
    }

    KernelPlan finish(KernelBuilder& builder, std::int64_t items, const Dimension& tiles,
                      std::int64_t local_bytes) const {
        KernelPlan plan = builder.finish(items, tiles, local_bytes);
        plan.operations = rows * columns * depth * 2;
        return plan;
    }

    /// As the contractions of GPUs pack them too.
    static Layout dense_weights(const Problem& problem) {
        return Layout::dense({problem.operation.precision, problem.inputs[1].shape}, {1, 0});
    }

    /// Empty if the problem is one for these kernels.
    static std::optional<Declined> objection(const Problem& problem) {
        if (problem.operation.prologue) return {};
        const Shape& left = problem.inputs[0].shape;
        const Shape& right = problem.inputs[1].shape;
        const Dimension rows = element_count({left.begin(), left.end() - 1});
        if (!problem.specialize || !rows.is_constant() || rows.value() > most_matvec_rows)
            return Declined{"there may be more than 8 rows"};
        if (right.size() != 2 || !is_constant(right) || right[0] == 0 || !is_multiple(right[0], matvec_run) ||
            left.back() != right[0])
            return Declined{"the depth is no constant multiple of 16"};
        if (!problem.packable[1]) return Declined{"the right operand is not constant"};
        return {};
    }

    const Problem& problem;
    Prologue prologue;
    Integers row_axes;
    Dimension rows;
    std::int64_t columns;
    std::int64_t depth;
};

/// How the tensor-core kernel cuts a product, and its local memory.
struct Stream {
    Stream(const Matvec& matvec, std::int64_t tiles_per_unit) {
        const DeviceProfile& device = matvec.problem.device;
        const std::int64_t rows = matvec.rows.value();
        const std::int64_t budget = streaming_local_bytes(device, rows);

        // A band's scales and sums stay in local memory until the tile ends.
        const auto pitch = [](std::int64_t bytes) { return (ceil_divide(bytes, 16) | 1) * 16; };
        std::int64_t band_bytes = band_columns * rows * 4 * (megakernel_items / 32);
        if (const auto& packing = matvec.prologue.packing) {
            const std::int64_t blocks = matvec.depth / packing->block;
            band_bytes += band_columns * (pitch(2 * blocks) + (matvec.has_zeros() ? pitch(blocks) : 0));
        }
        const std::int64_t most_bands =
            std::clamp<std::int64_t>(budget / 3 / band_bytes / 2 * 2, 1, most_tile_bands);
        std::int64_t tile_bands =
            ceil_divide(ceil_divide(matvec.columns, band_columns), device.compute_units * tiles_per_unit);
        // Two bands share what they read of the rows, which is worth a few tiles less.
        if (matvec.prologue.packing && tile_bands > 4) tile_bands = round_up(tile_bands, 2);
        tile_bands = std::min(tile_bands, most_bands);
        bands = tile_bands % 2 == 0 ? 2 : 1;
        passes = tile_bands / bands;
        tiles = ceil_divide(matvec.columns, band_columns * tile_bands);
        local_bytes = tile_bands * band_bytes;

        const std::int64_t step_depth = step_bytes * 8 / matvec.bits();
        const std::int64_t steps = ceil_divide(matvec.depth, step_depth);
        const std::int64_t slab_bytes = (budget - local_bytes) * (rows <= 2 ? 4 : 6) / 8;
        slab_steps = ceil_divide(
            steps, ceil_divide(steps, std::max<std::int64_t>(slab_bytes / (rows * step_depth * 2), 1)));
        local_bytes += rows * (slab_steps * step_depth * 2 + 64);

        const std::int64_t ring_step_bytes = bands * band_columns * step_bytes;
        ring = std::clamp<std::int64_t>((budget - local_bytes) / ring_step_bytes, 1, passes * steps);
        local_bytes += ring * ring_step_bytes;
    }

    static constexpr std::int64_t band_columns = 8;
    /// An item keeps the epilogue's operands of its results in registers.
    static constexpr std::int64_t most_tile_bands = 16;
    /// Of each column.
    static constexpr std::int64_t step_bytes = 512;

    std::int64_t bands, passes, tiles, slab_steps, ring, local_bytes;
};

}  // namespace

Answer dequantize(const Problem& problem) {
    const Dimension elements = element_count(problem.output.shape);
    const auto plan = [&problem, elements] {
        const auto [bits, block] = std::get<Dequantize>(problem.operation.primitive);
        const std::int64_t items = usual_items(problem.device);
        KernelBuilder builder(problem, "dequantize");
        builder.include(
            LevelsParameters{.bits = bits, .block = block, .has_zeros = read_levels(builder, 0, 1)});
        builder.include(DequantizeParameters{.elements = elements});
        builder.epilogue({problem.output.shape, {{}, {}, axis_range(0, std::ssize(problem.output.shape))}},
                         usual_width(problem));
        return builder.finish(items, ceil_divide(elements, items * matvec_run));
    };
    return std::vector<Offer>{{"", streaming_seconds(problem, typical(elements) / matvec_run, 1), plan}};
}

Answer matvec_portable(const Problem& problem) {
    if (const auto objection = Matvec::objection(problem)) return *objection;
    const Matvec matvec(problem);
    const DeviceProfile& device = problem.device;
    // A row takes one of a CPU's registers, and 16 of a GPU's.
    const std::int64_t most_rows = device.is_cpu ? 4 : 2;
    const std::int64_t tile_rows =
        matvec.rows.is_constant() ? std::min(matvec.rows.value(), most_rows) : most_rows;
    const Dimension tiles_down = ceil_divide(matvec.rows, tile_rows);

    const auto offer = [&](std::int64_t items, std::int64_t lanes, std::int64_t tile_columns) {
        const Dimension tiles = tiles_down * ceil_divide(matvec.columns, items / lanes * tile_columns);
        const auto plan = [=] {
            KernelBuilder builder(matvec.problem, "matvec_portable");
            matvec.define(builder, matvec_run, 1);
            if (const auto& packing = matvec.prologue.packing)
                builder.include(LevelsParameters{
                    .bits = packing->bits, .block = packing->block, .has_zeros = matvec.has_zeros()});
            builder.include(
                PortableParameters{.lanes = lanes, .tile_rows = tile_rows, .tile_columns = tile_columns});
            return matvec.finish(builder, items, tiles, tile_rows * (tile_columns + 1) * items * 4);
        };
        // Each tile reads its rows again, through a cache.
        const double traffic = typical(tiles_down) * (1 + 0.25 * tile_rows / tile_columns);
        const double waves =
            std::max(1.0, typical(tiles) * items / (device.compute_units * device.unit_items));
        const double latencies = waves * (ceil_divide(matvec.depth, lanes * matvec_run) + lanes / 16.0 + 1);
        return Offer{fmt::format("lanes={} columns={}", lanes, tile_columns),
                     traffic * matvec.stream_seconds() + latencies * device.latency_seconds, plan};
    };
    std::vector<Offer> offers;
    for (const std::int64_t lanes : {8, 32, 128})
        for (const std::int64_t tile_columns : {1, 2, 4})
            if (lanes <= usual_items(device))
                offers.push_back(offer(usual_items(device), lanes, tile_columns));
    if (!device.is_cpu && !offers.empty()) return offers;

    // A CPU's other kernels want dense weights in blocks, and a second copy of them is the last resort.
    constexpr double last_resort_seconds = 1;
    for (Offer& each : offers) each.seconds += 2 * last_resort_seconds;
    offers.push_back(offer(1, 1, 4));
    offers.back().seconds = matvec.prologue.packing ? matvec.stream_seconds() : last_resort_seconds;
    return offers;
}

Answer matvec_mma_sync(const Problem& problem) {
    if (!has_warp_halves(problem.device)) return Declined{"the device has no mma.sync"};
    if (const auto objection = Matvec::objection(problem)) return *objection;
    const Matvec matvec(problem);
    const std::optional<Dequantize>& packing = matvec.prologue.packing;
    if (packing ? problem.operation.precision != ElementType::f16 : !is_half(problem.operation.precision))
        return Declined{"the precision is not f16, or bf16 with dense weights"};
    if (packing && (packing->bits < 4 || packing->block * packing->bits % 128 != 0))
        return Declined{"a block is not a multiple of 16 bytes of 4 or 8 bits"};

    std::vector<Offer> offers;
    for (const std::int64_t tiles_per_unit : {2, 4, 1}) {
        const Stream stream(matvec, tiles_per_unit);
        if (stream.local_bytes > most_stage_local_bytes(problem.device)) continue;
        const auto plan = [matvec, stream, packing] {
            KernelBuilder builder(matvec.problem, "matvec_mma_sync");
            matvec.define(builder, 8, 2);
            include_warp_halves(builder, matvec.problem.operation.precision);
            builder.include(StageRowsParameters{
                .bits = matvec.bits(),
                .slab_steps = stream.slab_steps,
                .row_items = megakernel_items / std::bit_ceil<std::uint64_t>(matvec.rows.value()),
                .only_copies = matvec.is_left_ready()});
            builder.include(
                MmaSyncParameters{.passes = stream.passes,
                                  .bands = stream.bands,
                                  .ring = stream.ring,
                                  .block_chunks = packing ? packing->block * packing->bits / 128 : 1,
                                  .has_zeros = matvec.has_zeros()});
            KernelPlan result = matvec.finish(builder, megakernel_items, stream.tiles, stream.local_bytes);
            // Weights that a run computes cannot be loaded ahead.
            const auto is_weight = [&](std::size_t input) {
                return input == 0 || (input == 2 && matvec.prologue.has_factors) ||
                       matvec.problem.packable[input];
            };
            result.source.awaits_inputs =
                std::ranges::all_of(axis_range(0, matvec.problem.operation.arity), is_weight);
            return result;
        };
        // Loading the weights, the rows and the epilogue's operands.
        constexpr double latencies = 3;
        offers.push_back({fmt::format("tiles_per_unit={}", tiles_per_unit),
                          matvec.stream_seconds() + latencies * problem.device.latency_seconds, plan, true});
    }
    if (offers.empty()) return Declined{"the rows do not fit in local memory"};
    return offers;
}

}  // namespace clarion
