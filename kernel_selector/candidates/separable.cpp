// Offers for kernels/tensor_core/separable.cl.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/tensor_core.hpp"
#include "kernel_selector/candidates/window.hpp"
#include "kernel_selector/megakernel_source.hpp"

#include <cmath>

namespace clarion {
namespace {

struct SeparableParameters {
    Literal expands, projects, depth, channels, columns, patch_y, patch_x, halo_y, halo_x, span_y, span_x,
        steps, stages, ahead;

    static constexpr std::string_view file = "tensor_core/separable.cl";
    static void fields(auto& self, auto&& field) {
        field("EXPANDS", self.expands);
        field("PROJECTS", self.projects);
        field("DEPTH", self.depth);
        field("CHANNELS", self.channels);
        field("COLUMNS", self.columns);
        field("PATCH_Y", self.patch_y);
        field("PATCH_X", self.patch_x);
        field("HALO_Y", self.halo_y);
        field("HALO_X", self.halo_x);
        field("SPAN_Y", self.span_y);
        field("SPAN_X", self.span_x);
        field("STEPS", self.steps);
        field("STAGES", self.stages);
        field("AHEAD", self.ahead);
    }
};

constexpr std::int64_t block_channels = 32;
constexpr std::int64_t row_bytes = 2 * block_channels;
/// The products of all taps are spelt out.
constexpr std::int64_t most_taps = 49;

/// The joined layers, of which one is depthwise.
struct Block {
    Block(const Problem& joined, std::size_t depthwise_layer)
        : problem(joined),
          filter(joined.layers[depthwise_layer]),
          window(std::get<Convolution>(filter.operation.primitive).window),
          expands(depthwise_layer > 0),
          projects(depthwise_layer + 1 < joined.layers.size()),
          depth(joined.inputs[0].shape[1].value()),
          channels(filter.output.shape[1].value()),
          columns(joined.output.shape[1].value()) {}

    std::int64_t kernel(std::size_t axis) const { return filter.inputs[1].shape[2 + axis].value(); }
    std::int64_t taps() const { return kernel(0) * kernel(1); }
    std::int64_t channel_blocks() const { return ceil_divide(channels, block_channels); }
    /// The rows of weights that a step multiplies, before and after the filter.
    std::int64_t expansion_rows() const { return expands ? round_up(depth, block_channels) : 0; }
    std::int64_t projection_rows() const { return projects ? round_up(columns, block_channels) : 0; }

    const Problem& problem;
    const Problem& filter;
    const Window& window;
    bool expands, projects;
    std::int64_t depth, channels, columns;
};

/// One way to share a block among groups.
struct Patching {
    Patching(const Block& block, std::array<std::int64_t, 2> most, std::int64_t warps,
             std::int64_t step_count)
        : tiling{most[0] * most[1], std::max(block.projection_rows(), block_channels), warps, 1},
          steps(step_count),
          ahead(std::min<std::int64_t>(steps, 2)),
          stages(std::min(steps, ahead + 2)),
          groups(block.problem.output.shape[0] * (block.channel_blocks() / steps)) {
        for (const std::size_t axis : {0, 1}) {
            const Dimension& input = block.filter.inputs[0].shape[2 + axis];
            const Dimension& output = block.filter.output.shape[2 + axis];
            // The patches of an axis are equal, so that none computes more of a halo than it needs.
            patch[axis] = output.is_constant()
                              ? ceil_divide(output.value(), ceil_divide(output.value(), most[axis]))
                              : most[axis];
            halo[axis] = (patch[axis] - 1) * block.window.strides[axis] +
                         (block.kernel(axis) - 1) * block.window.dilations[axis] + 1;
            span[axis] = input.is_constant() ? std::min(halo[axis], input.value()) : halo[axis];
            groups = groups * ceil_divide(output, patch[axis]);
        }
        stage_bytes = (block.expansion_rows() + block.taps() + block.projection_rows()) * row_bytes;
        // Idle lanes read up to a run beyond the halo.
        local_bytes = std::min<std::int64_t>(steps, 2) * halo[0] * halo[1] * row_bytes +
                      std::max<std::int64_t>(stages * stage_bytes, 128);

        // Counted from the assembler's reports.
        constexpr std::int64_t loop_registers = 64;
        const std::int64_t inputs = std::max(block.expansion_rows(), block_channels) / 4;
        registers = loop_registers + halo_bands() * (inputs + (block.expands ? 2 : 4)) +
                    std::max(halo_bands() > 1 ? block.expansion_rows() / 2 : 0, 16 * bands()) +
                    (block.projects ? tiling.sums_per_item() : 0);
        resident = resident_groups(block.problem.device, tiling.items(), registers, local_bytes);
    }

    /// Those of one warp.
    std::int64_t bands() const { return tiling.halves() / 2; }
    std::int64_t halo_bands() const { return ceil_divide(span[0] * span[1], 16 * tiling.warps_down); }

    WarpTiling tiling;
    std::array<std::int64_t, 2> patch{}, halo{}, span{};
    std::int64_t steps, ahead, stages;
    Dimension groups;
    std::int64_t stage_bytes, local_bytes, registers, resident;
};

/// The costs of this kernel, in cycles of one of a compute unit's four schedulers. All are fitted.
namespace cost {
/// Of one warp in a step: for a band of the halo, a tap of a band, the product of a band with 32 x 32
/// weights, loading those, and the rest.
constexpr double halo_band = 100;
constexpr double tap = 26;
constexpr double product = 63;
constexpr double weights = 17;
constexpr double step = 90;
/// What the other groups on a unit hide.
constexpr double start_latency = 1650;
constexpr double step_latency = 900;
constexpr double traffic_share = 0.7;
}  // namespace cost

double estimate(const Block& block, const Patching& patching) {
    const Problem& problem = block.problem;
    const double before = static_cast<double>(block.expansion_rows()) / block_channels;
    const double after = static_cast<double>(block.projection_rows()) / block_channels;
    const double step = patching.halo_bands() * (cost::halo_band + cost::product * before) +
                        patching.bands() * (cost::tap * block.taps() + cost::product * after) +
                        cost::weights * (before + after) + cost::step;
    const double per_unit = groups_per_unit(problem.device, patching.groups);
    const double busy = patching.steps * step * patching.tiling.warps_down / 4;
    const double latency = cost::start_latency + patching.steps * cost::step_latency;
    const double cycles = per_unit * busy + std::max(1.0, per_unit / patching.resident) * latency;
    return std::hypot(seconds_of_cycles(problem.device, cycles),
                      cost::traffic_share * memory_seconds(problem));
}

/// Has the kernel read a 1 x 1 convolution's weights as it would alone, so that all schedules share them.
void read_matrix(KernelBuilder& builder, const std::string& name, std::size_t layer) {
    Contraction alone(builder.problem().layers[layer]);
    alone.align_to_chunks();
    const std::size_t input = builder.problem().input_of(layer, 1);
    builder.demand(input, alone.right());
    builder.read(name, input, alone.right(), {{0}, {1}});
}

KernelPlan plan(const Block& block, const Patching& patching) {
    const Problem& problem = block.problem;
    const Problem& filter = block.filter;
    const std::size_t filter_layer = block.expands ? 1 : 0;
    const Layout filters = depthwise_weights(filter);

    KernelBuilder builder(problem, "separable");
    builder.read("input", 0, problem.inputs[0], image_groups(4));
    builder.demand(problem.input_of(filter_layer, 1), filters);
    builder.read("filters", problem.input_of(filter_layer, 1), filters, {{2, 3}, {0}});
    builder.epilogue(pixels_by_channels(problem.output), 8);
    if (block.expands) {
        read_matrix(builder, "expansion", 0);
        builder.inner_epilogue("expansion", 0, 8);
    }
    if (block.projects) {
        read_matrix(builder, "projection", filter_layer + 1);
        builder.inner_epilogue("filter", filter_layer, 8);
    }
    include_window(builder, block.window, filter.inputs[0].shape, filters.shape, filter.output.shape);
    include_tile(builder, patching.tiling, Multiplier::mma_sync, arithmetic_for(filter.operation, 1));
    builder.include(SeparableParameters{.expands = block.expands,
                                        .projects = block.projects,
                                        .depth = block.depth,
                                        .channels = block.channels,
                                        .columns = block.columns,
                                        .patch_y = patching.patch[0],
                                        .patch_x = patching.patch[1],
                                        .halo_y = patching.halo[0],
                                        .halo_x = patching.halo[1],
                                        .span_y = patching.span[0],
                                        .span_x = patching.span[1],
                                        .steps = patching.steps,
                                        .stages = patching.stages,
                                        .ahead = patching.ahead});
    KernelPlan result = builder.finish(patching.tiling.items(), patching.groups, patching.local_bytes);
    result.source.resident_groups = patching.resident;
    result.source.awaits_inputs = true;
    for (const Problem& layer : problem.layers)
        result.operations = result.operations +
                            2 * element_count(layer.output.shape) * extent(layer.inputs[1].shape, {1, 2, 3});
    return result;
}

/// Why the kernel cannot compute a layer, if it cannot.
std::optional<Declined> check_layer(const Problem& joined, const Problem& layer) {
    const ElementType element = joined.operation.precision;
    const Layout& image = layer.inputs[0];
    if (!is_half(element) || layer.operation.precision != element || image.element != element)
        return Declined{"it needs all layers in f16, or all in bf16"};
    if (image.shape.size() != 4 || layer.operation.arity != 2 || !layer.packable[1] ||
        element_count(layer.output.shape) == 0 || element_count(image.shape) == 0)
        return Declined{"it needs one image with two axes, and constant weights"};
    if (!image.shape[1].is_constant() || !is_aligned(image, image_groups(4), 8) ||
        !is_multiple(image.shape[1], 8))
        return Declined{"the channels are not side by side in chunks of 16 bytes"};
    if (&layer != &joined.layers.back() && !has_only_channel_operands(layer))
        return Declined{"an inner epilogue varies from pixel to pixel"};
    return {};
}

}  // namespace

Answer separable(const Problem& problem) {
    if (!problem.device.has_inline_ptx || !problem.device.has(MatrixInstruction::mma_sync))
        return Declined{"it needs NVIDIA sm_80 or later, with vendor kernels allowed"};
    for (const Problem& layer : problem.layers)
        if (const auto declined = check_layer(problem, layer)) return *declined;
    const std::size_t middle = is_depthwise(problem.layers[0]) ? 0 : 1;
    for (const Problem& layer : problem.layers) {
        const Contraction alone(layer);
        if (&layer == &problem.layers[middle] ? !is_depthwise(layer)
                                              : alone.has_window() || alone.has_groups())
            return Declined{"it needs a depthwise convolution, and beside it those of 1 x 1"};
    }
    const Block block(problem, middle);
    if (problem.layers.size() > middle + 2 || block.taps() > most_taps || block.window.strides[1] > 2)
        return Declined{"the window or its stride is too large"};

    struct Form {
        std::array<std::int64_t, 2> patch;
        std::int64_t warps;
    };
    constexpr auto forms = std::to_array<Form>(
        {{{8, 8}, 4}, {{4, 16}, 4}, {{8, 16}, 4}, {{16, 8}, 4}, {{4, 32}, 4}, {{8, 16}, 8}});
    std::vector<Offer> offers;
    for (const auto& [patch, warps] : forms) {
        for (const std::int64_t steps :
             axis_range(block.projects ? block.channel_blocks() : 1, block.channel_blocks() + 1)) {
            if (block.channel_blocks() % steps != 0) continue;
            const Patching patching(block, patch, warps, steps);
            const bool suits_megakernel = patching.tiling.items() == megakernel_items &&
                                          patching.local_bytes <= most_stage_local_bytes(problem.device);
            if (patching.registers > most_registers || patching.resident == 0 ||
                (problem.in_megakernel && !suits_megakernel))
                continue;
            offers.push_back({fmt::format("patch={}x{} warps={} steps={}", patch[0], patch[1], warps, steps),
                              estimate(block, patching),
                              [block, patching] { return plan(block, patching); }});
        }
    }
    if (offers.empty()) return Declined{"no tile fits the device's registers and local memory"};
    return offers;
}

}  // namespace clarion
