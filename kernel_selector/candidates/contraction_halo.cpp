// Offers for kernels/tensor_core/halo.cl.

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/contraction.hpp"
#include "kernel_selector/candidates/tensor_core.hpp"
#include "kernel_selector/candidates/window.hpp"

#include <cmath>

namespace clarion {
namespace {

struct HaloParameters {
    Literal warpgroups, merged, halo_y, halo_x, plane_chunks, halo_chunks, is_split, pools, pools_maximum;
    Code pooled_type;
    Size images, groups;

    static constexpr std::string_view file = "tensor_core/halo.cl";
    static void fields(auto& self, auto&& field) {
        field("WARPGROUPS", self.warpgroups);
        field("MERGED", self.merged);
        field("HALO_Y", self.halo_y);
        field("HALO_X", self.halo_x);
        field("PLANE_CHUNKS", self.plane_chunks);
        field("HALO_CHUNKS", self.halo_chunks);
        field("IS_SPLIT", self.is_split);
        field("POOLS", self.pools);
        field("POOLS_MAXIMUM", self.pools_maximum);
        field("POOLED_TYPE", self.pooled_type);
        field("IMAGES", self.images);
        field("GROUPS", self.groups);
    }
};

/// For the loop and its addresses, counted from the assembler's reports.
constexpr std::int64_t loop_registers = 56;
constexpr std::int64_t most_sums_per_item = 128;
/// The multiplications of a patch are spelt out one by one.
constexpr std::int64_t most_depth_bytes = 4096;

const Pooling* pooling_of(const Problem& whole) {
    return whole.layers.empty() ? nullptr : &std::get<Pooling>(whole.layers[1].operation.primitive);
}

/// True if the windows are squares of 2 x 2 side by side, which lie in one lane and its neighbour.
bool can_pool(const Problem& convolution, const Pooling& pooling) {
    const Window& window = pooling.window;
    const Shape& image = convolution.output.shape;
    const bool overhangs = pooling.ceil_mode && !(is_multiple(image[2], 2) && is_multiple(image.back(), 2));
    return pooling.kernel == Integers{2, 2} && window.strides == Integers{2, 2} &&
           window.dilations == Integers{1, 1} && window.pads_begin == Shape{0, 0} &&
           window.pads_end == Shape{0, 0} && !overhangs && is_float(convolution.output.element) &&
           has_only_channel_operands(convolution);
}

/// The pixels that a row holds, and the columns of each.
struct RowForm {
    std::int64_t merged;
    std::int64_t columns;
};

std::vector<RowForm> row_forms(const Contraction& contraction, bool pools) {
    const std::int64_t columns = contraction.columns.value();
    std::vector<RowForm> forms;
    for (std::int64_t tile = 32; tile <= 192 && tile < columns + 32; tile += 32) forms.push_back({1, tile});

    // The zeros in the weights of merged pixels would turn an infinity into NaN.
    const Problem& problem = contraction.problem();
    const Window& window = std::get<Convolution>(problem.operation.primitive).window;
    const bool may_merge = !pools && !arithmetic_for(contraction).reads_f32() && window.dilations[1] == 1 &&
                           problem.inputs[problem.operation.arity - 1].shape[3] != 1;
    for (const std::int64_t merged : {2, 4})
        if (may_merge && merged * columns <= 32) forms.push_back({merged, 32 / merged});
    return forms;
}

/// One way to cut a convolution into patches.
struct Patching {
    Patching(const Contraction& contraction, std::int64_t bands, RowForm form, std::int64_t warpgroup_count)
        : tiling{64 * bands, form.merged * form.columns, 4, 1},
          merged(form.merged),
          warpgroups(warpgroup_count) {
        const Problem& problem = contraction.problem();
        const Window& window = std::get<Convolution>(problem.operation.primitive).window;
        const Shape& weights = problem.inputs[problem.operation.arity - 1].shape;
        const Shape& output = problem.output.shape;
        halo_y = 7 * window.strides[0] + (weights[2].value() - 1) * window.dilations[0] + 1;
        const std::int64_t kernel_x = weights[3].value();
        halo_x = 8 * bands * merged + (kernel_x - 1) * window.dilations[1];
        // Each halo begins where the swizzle does.
        constexpr std::int64_t swizzle_chunks = 64;
        const std::int64_t parts = arithmetic_for(contraction).is_split ? 2 : 1;
        halo_chunks =
            round_up(plane_chunks() * weights[1].value() / contraction.chunk() / parts, swizzle_chunks);
        halo_bytes = halo_chunks * parts * 16;
        depth_bytes = contraction.depth_bytes().value() / kernel_x * (kernel_x + merged - 1);
        weight_bytes = round_up(depth_bytes, slice_bytes) * tiling.columns;
        patches = output[0] * ceil_divide(output[2], 8) * ceil_divide(output[3], 8 * bands * merged);
        column_tiles = ceil_divide(contraction.columns.value(), form.columns);
        const std::int64_t registers =
            tiling.sums_per_item() + loop_registers + operand_registers(problem, tiling, 1);
        resident = resident_groups(problem.device, warpgroup_items * warpgroups, registers, local_bytes());
        groups_per_tile = problem.device.compute_units * resident / column_tiles;
    }

    /// Odd, so that the planes start in different banks.
    std::int64_t plane_chunks() const { return halo_y * round_up(halo_x, merged) | 1; }
    std::int64_t local_bytes() const { return weight_bytes + warpgroups * halo_bytes; }

    WarpTiling tiling;
    std::int64_t merged, warpgroups;
    std::int64_t halo_y, halo_x, halo_chunks;
    std::int64_t depth_bytes, halo_bytes, weight_bytes;
    Dimension patches;
    std::int64_t column_tiles, groups_per_tile, resident;
};

/// The costs of this kernel, in cycles of one compute unit. All but the first are fitted.
namespace cost {
/// A narrow multiplication waits for its operands, at the rate of 32 banks of 4 bytes.
constexpr double local_bytes_per_cycle = 128;
constexpr double halo_bytes_per_cycle = 64;
constexpr double weight_bytes_per_cycle = 24;
constexpr double start = 3000;
constexpr double halo_latency = 1500;
/// Of `memory_seconds`, and what each tile of columns adds by reading the image again.
constexpr double traffic_share = 0.7;
constexpr double reread_share = 0.1;
}  // namespace cost

double estimate(const Problem& whole, const Contraction& contraction, const Patching& patching) {
    const Problem& problem = contraction.problem();
    const WarpTiling& tiling = patching.tiling;
    const double warpgroups = static_cast<double>(patching.warpgroups * patching.resident);
    const double rounds =
        std::ceil(typical(patching.patches) / (patching.groups_per_tile * patching.warpgroups));

    const double depth_bytes = patching.depth_bytes * arithmetic_for(contraction).effort();
    const double operand_bytes = tiling.rows / 64.0 * (64 + tiling.columns) * depth_bytes;
    const double multiply =
        std::max(multiply_cycles(problem.device, Multiplier::wgmma, tiling.rows, tiling.columns, depth_bytes),
                 operand_bytes / cost::local_bytes_per_cycle);
    const double copy = patching.halo_bytes / cost::halo_bytes_per_cycle;
    const double store = tiling.sums_per_item() * epilogue_cycles(problem);
    const double round = std::hypot(warpgroups * (multiply + copy), cost::halo_latency + multiply + store);
    const double cycles = cost::start +
                          patching.resident * patching.weight_bytes / cost::weight_bytes_per_cycle +
                          rounds * round;
    return std::hypot(seconds_of_cycles(problem.device, cycles),
                      memory_seconds(whole) *
                          (cost::traffic_share + cost::reread_share * patching.column_tiles)) +
           contraction.reorder_seconds();
}

KernelPlan plan(const Problem& whole, const Contraction& contraction, const Patching& patching) {
    const Dimension groups = min(patching.patches, patching.groups_per_tile) * patching.column_tiles;
    const Pooling* const pooling = pooling_of(whole);
    KernelBuilder builder(whole, "contraction_halo");
    contraction.define_operands(builder);
    builder.epilogue(pixels_by_channels(whole.output), 8);
    if (pooling)
        builder.inner_epilogue("convolution", 0, pixels_by_channels(contraction.problem().output), 8);
    include_tile(builder, patching.tiling, Multiplier::wgmma, arithmetic_for(contraction));
    builder.include(HaloParameters{.warpgroups = patching.warpgroups,
                                   .merged = patching.merged,
                                   .halo_y = patching.halo_y,
                                   .halo_x = patching.halo_x,
                                   .plane_chunks = patching.plane_chunks(),
                                   .halo_chunks = patching.halo_chunks,
                                   .is_split = arithmetic_for(contraction).is_split,
                                   .pools = pooling != nullptr,
                                   .pools_maximum = pooling && pooling->mode == PoolingMode::max,
                                   .pooled_type = storage_type(contraction.problem().output.element),
                                   .images = contraction.problem().output.shape[0],
                                   .groups = groups});
    KernelPlan result = builder.finish(warpgroup_items * patching.warpgroups, groups, patching.local_bytes());
    result.source.needs_sm_90a = true;
    result.source.resident_groups = patching.resident;
    result.operations = contraction.operations();
    return result;
}

}  // namespace

Answer contraction_halo(const Problem& whole) {
    if (whole.in_megakernel) return Declined{"it cannot be a stage of a megakernel"};
    if (whole.is_provisional) return Declined{"it takes long to build"};
    const Pooling* const pooling = pooling_of(whole);
    const Problem& problem = pooling ? whole.layers[0] : whole;
    if (pooling && !can_pool(problem, *pooling))
        return Declined{"it pools only floats, in whole squares of 2 x 2"};
    Contraction contraction(problem);
    const Arithmetic arithmetic = arithmetic_for(contraction);
    if (const auto declined = check_tensor_cores(problem, Multiplier::wgmma, arithmetic)) return *declined;
    const Convolution& convolution = std::get<Convolution>(problem.operation.primitive);
    if (contraction.has_groups() || convolution.window.strides.size() != 2 ||
        convolution.window.strides[1] != 1)
        return Declined{"it needs a window over two axes, one group, and a stride of 1 along the last axis"};
    if (!contraction.has_window() && typical(contraction.columns) < 2 * typical(contraction.depth))
        return Declined{"a 1 x 1 window gains from it only where the output is much the larger"};
    if (!pooling && contraction.has_unaligned_rows())
        return Declined{"it would store each result on its own"};
    contraction.keep_window();
    if (const auto declined = contraction.align_to_chunks()) return *declined;
    // Each plane needs an item of a warpgroup.
    if (!contraction.columns.is_constant() || !contraction.depth.is_constant() ||
        contraction.depth_bytes().value() >
            (arithmetic.is_split ? longest_split_sum * k_tile_bytes : most_depth_bytes) ||
        contraction.image_shape()[1].value() > warpgroup_items * contraction.chunk())
        return Declined{"the filters are too large"};
    // The zeros that fill up a slice would turn an infinity into NaN.
    if (arithmetic.is_split &&
        !(is_multiple(contraction.left_run(), 8) && is_multiple(contraction.depth, 16)))
        return Declined{"f32 needs a multiple of 8 channels, and a depth that is one of 16"};

    std::vector<Offer> offers;
    for (const RowForm& form : row_forms(contraction, pooling != nullptr)) {
        const std::string merging = form.merged > 1 ? fmt::format(" merged={}", form.merged) : "";
        for (const std::int64_t bands : {1, 2, 4}) {
            for (const std::int64_t warpgroups : {2, 3, 4, 6, 8}) {
                const Patching patching(contraction, bands, form, warpgroups);
                if (patching.groups_per_tile == 0 || patching.tiling.sums_per_item() > most_sums_per_item)
                    continue;
                offers.push_back({fmt::format("tile={}x{} teams={}{}", 64 * bands, patching.tiling.columns,
                                              warpgroups, merging),
                                  estimate(whole, contraction, patching), [&whole, contraction, patching] {
                                      return plan(whole, contraction, patching);
                                  }});
            }
        }
    }
    if (offers.empty()) return Declined{"the filters do not fit in local memory"};
    return offers;
}

}  // namespace clarion
