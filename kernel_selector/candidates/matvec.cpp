// What the matrix-vector kernels share, the portable one, and the unpacking of weights for more rows.

#include "kernel_selector/candidates/matvec.hpp"

#include "core/decoding.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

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
    Literal lanes, tile_rows, tile_columns, sums_per_result;

    static constexpr std::string_view file = "matvec/portable.cl";
    static void fields(auto& self, auto&& field) {
        field("LANES", self.lanes);
        field("TILE_ROWS", self.tile_rows);
        field("TILE_COLUMNS", self.tile_columns);
        field("SUMS_PER_RESULT", self.sums_per_result);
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

}  // namespace

std::optional<Declined> Matvec::objection(const Problem& problem) {
    if (problem.operation.has_layer_norm()) return Declined{"it takes no layer norm"};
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

Matvec::Matvec(const Problem& given)
    : problem(given),
      prologue(given.operation.prologue.value_or(Prologue())),
      row_axes(axis_range(0, std::ssize(given.inputs[0].shape) - 1)),
      rows(extent(given.inputs[0].shape, row_axes)),
      columns(given.output.shape.back().value() * given.operation.sums_per_result),
      depth(prologue.packing ? given.inputs[1].shape[1].value() * 8 / prologue.packing->bits
                             : given.inputs[1].shape[0].value()) {}

std::int64_t Matvec::bits() const {
    return prologue.packing ? prologue.packing->bits : 8 * size_of(problem.operation.precision);
}

double Matvec::stream_seconds() const {
    return seconds_of_bytes(problem.device, static_cast<double>(columns * depth * bits()) / 8);
}

bool Matvec::has_constant_weights() const {
    return problem.packable[1] &&
           std::all_of(problem.packable.begin() + scales_input(),
                       problem.packable.begin() + problem.operation.arity, std::identity());
}

void Matvec::define(KernelBuilder& builder, std::int64_t run, std::int64_t width) const {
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
        // As the contractions of GPUs pack them too.
        builder.demand(1, Layout::dense({problem.operation.precision, problem.inputs[1].shape}, {1, 0}));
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

KernelPlan Matvec::finish(KernelBuilder& builder, std::int64_t items, const Dimension& tiles,
                          std::int64_t local_bytes) const {
    KernelPlan plan = builder.finish(items, tiles, local_bytes);
    plan.operations = rows * columns * depth * 2;
    return plan;
}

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

    const std::int64_t sums = problem.operation.sums_per_result;
    const auto offer = [&](std::int64_t items, std::int64_t lanes, std::int64_t tile_columns) {
        const Dimension tiles = tiles_down * ceil_divide(matvec.columns, items / lanes * tile_columns);
        const auto plan = [=] {
            KernelBuilder builder(matvec.problem, "matvec_portable");
            matvec.define(builder, matvec_run, sums);
            if (const auto& packing = matvec.prologue.packing)
                builder.include(LevelsParameters{
                    .bits = packing->bits, .block = packing->block, .has_zeros = matvec.has_zeros()});
            builder.include(PortableParameters{.lanes = lanes,
                                               .tile_rows = tile_rows,
                                               .tile_columns = tile_columns,
                                               .sums_per_result = sums});
            return matvec.finish(builder, items, tiles, tile_rows * (tile_columns + 1) * items * 4);
        };
        // Counted roughly: each tile reads its rows again through a cache, and adds up its lanes 16 at a
        // time.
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
            if (lanes <= usual_items(device) && tile_columns >= sums)
                offers.push_back(offer(usual_items(device), lanes, tile_columns));
    if (!device.is_cpu && !offers.empty()) return offers;

    // A CPU's other kernels want dense weights in blocks, and a second copy of them is the last resort.
    constexpr double last_resort_seconds = 1;
    for (Offer& each : offers) each.seconds += 2 * last_resort_seconds;
    offers.push_back(offer(1, 1, 4));
    offers.back().seconds = matvec.prologue.packing ? matvec.stream_seconds() : last_resort_seconds;
    return offers;
}

}  // namespace clarion
