// Offers for kernels/tensor_core/separable.cl.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/blocks.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/window.hpp"
#include "kernel_selector/megakernel_source.hpp"

#include <cmath>

namespace clarion {
namespace {

struct SeparableParameters {
    Literal patch_y, patch_x, halo_y, halo_x, span_y, span_x;

    static constexpr std::string_view file = "tensor_core/separable.cl";
    static void fields(auto& self, auto&& field) {
        field("PATCH_Y", self.patch_y);
        field("PATCH_X", self.patch_x);
        field("HALO_Y", self.halo_y);
        field("HALO_X", self.halo_x);
        field("SPAN_Y", self.span_y);
        field("SPAN_X", self.span_x);
    }
};

/// The products of all taps are spelt out.
constexpr std::int64_t most_taps = 49;

using PerSide = std::array<std::int64_t, 2>;

const Window& window_of(const Problem& filter) {
    return std::get<Convolution>(filter.operation.primitive).window;
}

/// What the epilogue of a layer takes for each result beyond a bias and a clamp, with which the costs were
/// fitted.
double further_cycles(const Problem& layer) {
    constexpr double bias_and_clamp = 13;
    return std::max(epilogue_cycles(layer) - bias_and_clamp, 0.0);
}

/// One way to share the work among groups.
struct Patching {
    Patching(const Blocks& blocks, PerSide most, std::int64_t warps, std::int64_t step_count)
        : tiling(blocks.tiling(most[0] * most[1], warps)),
          steps(step_count),
          groups(blocks.problem.output.shape[0] * (blocks.count() / steps)) {
        const Problem& filter = *blocks.filter;
        for (const std::size_t axis : {0, 1}) {
            const Dimension& input = filter.inputs[0].shape[2 + axis];
            const Dimension& output = filter.output.shape[2 + axis];
            // The patches of an axis are equal, so that none computes more of a halo than it needs.
            patch[axis] = output.is_constant()
                              ? ceil_divide(output.value(), ceil_divide(output.value(), most[axis]))
                              : most[axis];
            halo[axis] = (patch[axis] - 1) * window_of(filter).strides[axis] +
                         (filter.inputs[1].shape[2 + axis].value() - 1) * window_of(filter).dilations[axis] +
                         1;
            span[axis] = input.is_constant() ? std::min(halo[axis], input.value()) : halo[axis];
            groups = groups * ceil_divide(output, patch[axis]);
        }
        // Idle lanes read up to a run beyond the halo.
        constexpr std::int64_t run_bytes = 128;
        local_bytes = blocks.ring_bytes(steps) +
                      std::min<std::int64_t>(steps, 2) * halo[0] * halo[1] * block_bytes + run_bytes;

        // Counted from the assembler's reports.
        const std::int64_t loop_registers = blocks.filter_rows() > 9 || further_cycles(filter) > 0 ? 96 : 64;
        const std::int64_t sources = blocks.expands ? 8 * blocks.expansion_blocks() + 2 : 12;
        const std::int64_t weights = halo_bands() > 1 ? 16 * blocks.expansion_blocks() : 0;
        registers = loop_registers + halo_bands() * sources + std::max(weights, 16 * bands()) +
                    (blocks.projects ? tiling.sums_per_item() : 0);
        resident = resident_groups(blocks.problem.device, tiling.items(), registers, local_bytes);
    }

    /// Those of one warp.
    std::int64_t bands() const { return tiling.halves() / 2; }
    std::int64_t halo_bands() const { return ceil_divide(span[0] * span[1], 16 * tiling.warps_down); }

    WarpTiling tiling;
    PerSide patch{}, halo{}, span{};
    std::int64_t steps;
    Dimension groups;
    std::int64_t local_bytes, registers, resident;
};

/// The costs of this kernel, in cycles of one of a compute unit's four schedulers. All are fitted.
namespace cost {
/// Of one warp in a step: for a band of the halo, a tap of a band, the product of a band with 32 x 32
/// weights, and loading those.
constexpr double halo_band = 96;
constexpr double tap = 32;
constexpr double product = 45;
constexpr double weights = 48;
/// What the other groups on a unit hide.
constexpr double start_latency = 1900;
constexpr double step_latency = 680;
constexpr double traffic_share = 0.7;
}  // namespace cost

double estimate(const Blocks& blocks, const Patching& patching) {
    const Problem& problem = blocks.problem;
    constexpr double band_results = 16;
    const double halo_band = cost::halo_band + cost::product * blocks.expansion_blocks() +
                             (blocks.expands ? band_results * further_cycles(problem.layers[0]) : 0);
    const double band = cost::tap * blocks.filter_rows() + cost::product * blocks.projection_blocks() +
                        band_results * further_cycles(*blocks.filter);
    const double step = patching.halo_bands() * halo_band + patching.bands() * band +
                        cost::weights * (blocks.expansion_blocks() + blocks.projection_blocks());
    const double per_unit = groups_per_unit(problem.device, patching.groups);
    const double busy = patching.steps * step * patching.tiling.warps_down / 4;
    const double latency = cost::start_latency + patching.steps * cost::step_latency;
    const double cycles = per_unit * busy + std::max(1.0, per_unit / patching.resident) * latency;
    return std::hypot(seconds_of_cycles(problem.device, cycles),
                      cost::traffic_share * memory_seconds(problem));
}

KernelPlan plan(const Blocks& blocks, const Patching& patching) {
    const Problem& filter = *blocks.filter;
    KernelBuilder builder(blocks.problem, "separable");
    builder.read("input", 0, blocks.problem.inputs[0], image_groups(4));
    include_window(builder, window_of(filter), filter.inputs[0].shape, filter.inputs[1].shape,
                   filter.output.shape);
    blocks.define(builder, patching.tiling, patching.steps);
    builder.include(SeparableParameters{.patch_y = patching.patch[0],
                                        .patch_x = patching.patch[1],
                                        .halo_y = patching.halo[0],
                                        .halo_x = patching.halo[1],
                                        .span_y = patching.span[0],
                                        .span_x = patching.span[1]});
    KernelPlan result = builder.finish(patching.tiling.items(), patching.groups, patching.local_bytes);
    result.source.resident_groups = patching.resident;
    result.source.awaits_inputs = true;
    result.operations = blocks.operations();
    return result;
}

}  // namespace

Answer separable(const Problem& problem) {
    const std::size_t middle = is_depthwise(problem.layers[0]) ? 0 : 1;
    const Problem& filter = problem.layers[middle];
    if (!is_depthwise(filter) || filter.output.shape.size() != 4 || problem.layers.size() > middle + 2 ||
        !problem.further_outputs.empty())
        return Declined{"it needs a depthwise convolution over two axes, and stores only the last result"};
    if (const auto declined = check_blocks(problem, &filter)) return *declined;
    if (!std::all_of(problem.layers.begin(), problem.layers.end() - 1,
                     [](const Problem& layer) { return has_only_channel_operands(layer); }))
        return Declined{"an inner epilogue varies from pixel to pixel"};
    const Blocks blocks(problem, &filter);
    if (blocks.filter_rows() > most_taps || window_of(filter).strides[1] > 2)
        return Declined{"the window or its stride is too large"};

    constexpr auto forms = std::to_array<std::pair<PerSide, std::int64_t>>(
        {{{8, 8}, 4}, {{4, 16}, 4}, {{8, 16}, 4}, {{16, 8}, 4}, {{4, 32}, 4}, {{8, 16}, 8}});
    std::vector<Offer> offers;
    for (const auto& [patch, warps] : forms) {
        for (std::int64_t steps = blocks.projects ? blocks.count() : 1; steps <= blocks.count(); ++steps) {
            if (blocks.count() % steps != 0) continue;
            const Patching patching(blocks, patch, warps, steps);
            if (patching.registers > most_registers || patching.resident == 0 ||
                !suits_placement(problem, patching.tiling.items(), patching.local_bytes))
                continue;
            offers.push_back({fmt::format("patch={}x{} warps={} steps={}", patch[0], patch[1], warps, steps),
                              estimate(blocks, patching),
                              [blocks, patching] { return plan(blocks, patching); }});
        }
    }
    if (offers.empty()) return Declined{"no tile fits the device's registers and local memory"};
    return offers;
}

}  // namespace clarion
