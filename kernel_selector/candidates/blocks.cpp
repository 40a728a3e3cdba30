#include "kernel_selector/candidates/blocks.hpp"

#include "core/utility.hpp"
#include "kernel_selector/candidates/window.hpp"

namespace clarion {
namespace {

struct BlocksParameters {
    Literal expands, projects, depth, channels, columns, filter_rows, steps, stages, ahead;

    static constexpr std::string_view file = "tensor_core/blocks.cl";
    static void fields(auto& self, auto&& field) {
        field("EXPANDS", self.expands);
        field("PROJECTS", self.projects);
        field("DEPTH", self.depth);
        field("CHANNELS", self.channels);
        field("COLUMNS", self.columns);
        field("FILTER_ROWS", self.filter_rows);
        field("STEPS", self.steps);
        field("STAGES", self.stages);
        field("AHEAD", self.ahead);
    }
};

constexpr std::int64_t most_ahead = 2;
/// A step may still read the weights of the one before.
constexpr std::int64_t most_stages = most_ahead + 2;

/// Has the kernel read a 1 x 1 convolution's weights as it would alone, so that all schedules share them.
void read_matrix(KernelBuilder& builder, const std::string& name, std::size_t layer) {
    Contraction alone(builder.problem().layers[layer]);
    alone.align_to_chunks();
    const std::size_t input = builder.problem().input_of(layer, 1);
    builder.demand(input, alone.right());
    builder.read(name, input, alone.right(), {{0}, {1}});
}

}  // namespace

std::optional<Declined> check_blocks(const Problem& joined, const Problem* filter) {
    if (!joined.device.has_inline_ptx || !joined.device.has(MatrixInstruction::mma_sync))
        return Declined{"it needs NVIDIA sm_80 or later, with vendor kernels allowed"};
    const ElementType element = joined.operation.precision;
    for (const Problem& layer : joined.layers) {
        const Layout& image = layer.inputs[0];
        if (!is_half(element) || layer.operation.precision != element || image.element != element)
            return Declined{"it needs all layers in f16, or all in bf16"};
        if (layer.operation.arity != 2 || !layer.packable[1] || element_count(layer.output.shape) == 0 ||
            element_count(image.shape) == 0)
            return Declined{"it needs one image, and constant weights"};
        if (!image.shape[1].is_constant() || !is_multiple(image.shape[1], 8) ||
            !is_aligned(image, image_groups(image.shape.size()), 8))
            return Declined{"the channels are not side by side in chunks of 16 bytes"};
        if (const Contraction alone(layer); &layer != filter && (alone.has_window() || alone.has_groups()))
            return Declined{"a convolution is neither depthwise nor 1 x 1"};
    }
    return {};
}

Blocks::Blocks(const Problem& joined, const Problem* depthwise)
    : problem(joined),
      filter(depthwise),
      expands(filter != &joined.layers.front()),
      projects(filter != &joined.layers.back()),
      depth(joined.inputs[0].shape[1].value()),
      channels(joined.layers[0].output.shape[1].value()),
      columns(joined.output.shape[1].value()) {}

std::int64_t Blocks::count() const { return ceil_divide(channels, block_channels); }

std::int64_t Blocks::expansion_blocks() const { return expands ? ceil_divide(depth, block_channels) : 0; }

std::int64_t Blocks::projection_blocks() const { return projects ? ceil_divide(columns, block_channels) : 0; }

std::int64_t Blocks::filter_rows() const {
    return filter ? extent(filter->inputs[1].shape, {2, 3}).value() : 0;
}

std::int64_t Blocks::ring_bytes(std::int64_t steps) const {
    return std::min(steps, most_stages) *
           ((expansion_blocks() + projection_blocks()) * block_channels + filter_rows()) * block_bytes;
}

WarpTiling Blocks::tiling(std::int64_t rows, std::int64_t warps) const {
    return {rows, std::max<std::int64_t>(projection_blocks(), 1) * block_channels, warps, 1};
}

Dimension Blocks::operations() const {
    Dimension sum;
    for (const Problem& layer : problem.layers) {
        const Shape& weights = layer.inputs[1].shape;
        sum = sum + 2 * element_count(layer.output.shape) * extent(weights, axis_range(1, weights.size()));
    }
    return sum;
}

void Blocks::define(KernelBuilder& builder, const WarpTiling& tiling, std::int64_t steps) const {
    builder.epilogue(pixels_by_channels(problem.output), 8);
    if (expands) {
        read_matrix(builder, "expansion", 0);
        builder.inner_epilogue("expansion", 0, pixels_by_channels(problem.layers[0].output), 8);
    }
    if (projects) read_matrix(builder, "projection", problem.layers.size() - 1);
    if (filter) {
        const std::size_t layer = filter - problem.layers.data();
        const Layout filters = depthwise_weights(*filter);
        builder.demand(problem.input_of(layer, 1), filters);
        builder.read("filters", problem.input_of(layer, 1), filters, {{2, 3}, {0}});
        if (projects) builder.inner_epilogue("filter", layer, pixels_by_channels(filter->output), 8);
    }
    include_tile(builder, tiling, Multiplier::mma_sync, arithmetic_for(problem.operation, 1));
    builder.include(BlocksParameters{.expands = expands,
                                     .projects = projects,
                                     .depth = depth,
                                     .channels = channels,
                                     .columns = columns,
                                     .filter_rows = filter_rows(),
                                     .steps = steps,
                                     .stages = std::min(steps, most_stages),
                                     .ahead = std::min(steps, most_ahead)});
}

}  // namespace clarion
