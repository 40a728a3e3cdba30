// Offers for kernels/tensor_core/halo.cl.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/contraction.hpp"
#include "kernel_selector/candidates/tensor_core.hpp"

#include <cmath>

namespace clarion {
namespace {

/// The multiplications of a patch are spelt out one by one.
constexpr std::int64_t most_depth = 2048;

/// One way to cut a convolution into patches.
struct Patching {
    Patching(const Contraction& contraction, std::int64_t bands, std::int64_t columns,
             std::int64_t team_count)
        : tiling{64 * bands, columns, 4, 1}, teams(team_count) {
        const Problem& problem = contraction.problem();
        const Window& window = std::get<Convolution>(problem.operation.primitive).window;
        const Shape& weights = problem.inputs[problem.operation.arity - 1].shape;
        const Shape& output = problem.output.shape;
        halo_y = 7 * window.strides[0] + (weights[2].value() - 1) * window.dilations[0] + 1;
        halo_x = 8 * bands + (weights[3].value() - 1) * window.dilations[1];
        halo_bytes = plane_chunks() * weights[1].value() * 2;
        weight_bytes = round_up(contraction.depth.value(), 16) * columns * 2;
        patches = output[0] * ceil_divide(output[2], 8) * ceil_divide(output[3], 8 * bands);
        column_tiles = ceil_divide(contraction.columns.value(), columns);
        const std::int64_t registers = tiling.sums_per_item() + 56 + operand_registers(problem, tiling, 1);
        resident = resident_groups(problem.device, 128 * teams, registers, local_bytes());
        groups_per_tile = problem.device.compute_units * resident / column_tiles;
    }

    /// Odd, so that the planes start in different banks.
    std::int64_t plane_chunks() const { return halo_y * halo_x | 1; }
    std::int64_t local_bytes() const { return weight_bytes + teams * halo_bytes; }

    WarpTiling tiling;
    std::int64_t teams;
    std::int64_t halo_y, halo_x;
    std::int64_t halo_bytes, weight_bytes;
    Dimension patches;
    std::int64_t column_tiles, groups_per_tile, resident;
};

double estimate(const Contraction& contraction, const Patching& patching) {
    const Problem& problem = contraction.problem();
    const WarpTiling& tiling = patching.tiling;
    const double teams = static_cast<double>(patching.teams * patching.resident);
    const double rounds = std::ceil(typical(patching.patches) / (patching.groups_per_tile * patching.teams));

    // All in cycles of one compute unit. A narrow multiplication waits for local memory.
    const double multiply = typical(contraction.depth) / 16 * tiling.rows / 64 *
                            std::max(tiling.columns / 2.0, 16 + tiling.columns / 4.0);
    const double copy = patching.halo_bytes / 64.0;
    const double store = tiling.sums_per_item() * epilogue_cycles(problem);
    const double round = std::hypot(teams * (multiply + copy), 1500 + multiply + store);
    const double cycles = 3000 + patching.resident * patching.weight_bytes / 24.0 + rounds * round;
    return std::hypot(cycles / Rates(problem.device).cycles_per_second,
                      memory_seconds(problem) * (0.7 + 0.1 * patching.column_tiles)) +
           contraction.reorder_seconds();
}

KernelPlan plan(const Contraction& contraction, const Patching& patching) {
    const Dimension groups = min(patching.patches, patching.groups_per_tile) * patching.column_tiles;
    KernelBuilder builder(contraction.problem(), "contraction_halo");
    builder.constant("TEAMS", patching.teams);
    builder.constant("HALO_Y", patching.halo_y);
    builder.constant("HALO_X", patching.halo_x);
    builder.constant("PLANE_CHUNKS", patching.plane_chunks());
    builder.size("IMAGES", contraction.problem().output.shape[0]);
    builder.size("GROUPS", groups);

    std::vector<std::string_view> files = contraction.define(builder, 8);
    for (const std::string_view file : define_tile(builder, patching.tiling, Multiplier::wgmma))
        files.push_back(file);
    files.emplace_back("tensor_core/halo.cl");
    KernelPlan result = builder.finish(files, 128 * patching.teams, groups, patching.local_bytes());
    result.source.needs_sm_90a = true;
    result.source.resident_groups = patching.resident;
    result.operations = contraction.operations();
    return result;
}

}  // namespace

Answer contraction_halo(const Problem& problem) {
    if (const auto declined = check_tensor_cores(problem, Multiplier::wgmma)) return *declined;
    if (problem.in_chain) return Declined{"it cannot be a stage of a chain"};
    Contraction contraction(problem);
    const Convolution& convolution = std::get<Convolution>(problem.operation.primitive);
    if (convolution.groups != 1 || convolution.window.strides.size() != 2 ||
        convolution.window.strides[1] != 1)
        return Declined{"it needs a window over two axes, one group, and a stride of 1 along the last axis"};
    if (!contraction.has_window() && typical(contraction.columns) < 2 * typical(contraction.depth))
        return Declined{"a 1 x 1 window gains from it only where the output is much the larger"};
    contraction.keep_window();
    contraction.align_operands(8);
    if (contraction.left_width(8) < 8 || contraction.right_width(8) < 8)
        return Declined{"the channels are no multiple of 8"};
    if (!contraction.columns.is_constant() || !contraction.depth.is_constant() ||
        contraction.depth.value() > most_depth || contraction.image_shape()[1].value() > 1024)
        return Declined{"the filters are too large"};

    std::vector<Offer> offers;
    for (const std::int64_t columns : {32, 64, 96, 128, 160, 192}) {
        if (columns >= contraction.columns.value() + 32) break;
        for (const std::int64_t bands : {1, 2, 4}) {
            for (const std::int64_t teams : {2, 3, 4, 6, 8}) {
                const Patching patching(contraction, bands, columns, teams);
                if (patching.groups_per_tile == 0 || patching.tiling.sums_per_item() > 128) continue;
                offers.push_back({fmt::format("tile={}x{} teams={}", 64 * bands, columns, teams),
                                  estimate(contraction, patching),
                                  [contraction, patching] { return plan(contraction, patching); }});
            }
        }
    }
    if (offers.empty()) return Declined{"the filters do not fit in local memory"};
    return offers;
}

}  // namespace clarion
