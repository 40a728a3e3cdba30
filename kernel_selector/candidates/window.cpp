// Kernels that slide a window over each channel on its own: pooling and depthwise convolution.

#include "kernel_selector/candidates/window.hpp"

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

#include <array>

namespace clarion {
namespace {

struct WindowParameters {
    SizePerAxis input, output;
    PerAxis kernel, stride, dilation, pad;

    static constexpr std::string_view file = "window/window.cl";
    static void fields(auto& self, auto&& field) {
        field("INPUT", self.input);
        field("OUTPUT", self.output);
        field("KERNEL", self.kernel);
        field("STRIDE", self.stride);
        field("DILATION", self.dilation);
        field("PAD", self.pad);
    }
};

struct PoolingParameters {
    Size pixels, channels;
    PerAxis padded;
    Literal maximum, count_padding;

    static constexpr std::string_view file = "window/pooling.cl";
    static void fields(auto& self, auto&& field) {
        field("PIXELS", self.pixels);
        field("CHANNELS", self.channels);
        field("PADDED", self.padded);
        field("MAXIMUM", self.maximum);
        field("COUNT_PADDING", self.count_padding);
    }
};

struct DepthwiseParameters {
    Size images, channels;
    Literal block_y, block_x, is_integer;

    static constexpr std::string_view file = "window/depthwise.cl";
    static void fields(auto& self, auto&& field) {
        field("IMAGES", self.images);
        field("CHANNELS", self.channels);
        field("BLOCK_Y", self.block_y);
        field("BLOCK_X", self.block_x);
        field("IS_INTEGER", self.is_integer);
    }
};

/// The last `count` values, and `missing` for the axes before them.
template <typename Item>
PerAxis last_axes(const std::vector<Item>& values, std::size_t count, std::int64_t missing) {
    std::array<Dimension, 3> axes{missing, missing, missing};
    std::copy(values.end() - count, values.end(), axes.end() - count);
    return axes;
}

/// What an item can keep in a GPU's registers: the inputs of one line, and its sums.
constexpr std::int64_t longest_window_row = 32;
constexpr std::int64_t most_sums = 32;

struct DepthwiseBlock {
    std::int64_t down;
    std::int64_t across;
    std::int64_t width;
};

Dimension depthwise_items(const Shape& output, const DepthwiseBlock& block) {
    const Dimension height = output.size() == 4 ? output[2] : 1;
    return output[0] * ceil_divide(height, block.down) * ceil_divide(output.back(), block.across) *
           floor_divide(output[1], block.width);
}

KernelPlan plan_depthwise(const Problem& problem, const DepthwiseBlock& block) {
    const Layout& input = problem.inputs[0];
    const Shape& output = problem.output.shape;
    const Shape& filters = problem.inputs[1].shape;
    const Integers taps = axis_range(1, filters.size());
    const bool is_integer = is_byte(input.element);
    const Layout weights = depthwise_weights(problem);

    KernelBuilder builder(problem, "depthwise");
    builder.spare_builds();
    builder.demand(1, weights);
    builder.read("input", 0, input, image_groups(output.size()));
    builder.read("weights", 1, weights, {taps, {0}});
    include_window(builder, std::get<Convolution>(problem.operation.primitive).window, input.shape, filters,
                   output);
    builder.include(DepthwiseParameters{.images = output[0],
                                        .channels = output[1],
                                        .block_y = block.down,
                                        .block_x = block.across,
                                        .is_integer = is_integer});
    builder.epilogue(pixels_by_channels(problem.output), block.width);
    const std::int64_t items = usual_items(problem.device);
    KernelPlan plan = builder.finish(items, ceil_divide(depthwise_items(output, block), items));
    plan.operations = 2 * element_count(output) * extent(filters, taps);
    return plan;
}

double estimate_depthwise(const Problem& problem, const DepthwiseBlock& block) {
    const Window& window = std::get<Convolution>(problem.operation.primitive).window;
    const Shape& filters = problem.inputs[1].shape;
    const double kernel_x = typical(filters.back());
    const double kernel_y = filters.size() == 4 ? typical(filters[2]) : 1;
    const double lines = (block.down - 1) * window.strides.front() + kernel_y;
    const double loads =
        lines * ((block.across - 1) * window.strides.back() + kernel_x) + kernel_x * kernel_y;
    const double products = block.down * block.across * kernel_x * kernel_y;
    const double items = typical(depthwise_items(problem.output.shape, block));

    // Counted roughly: a load's address and bounds, and an item's coordinates and epilogue.
    constexpr double instructions_per_load = 6;
    constexpr double instructions_per_item = 60;
    // A stage of a megakernel has too few warps to hide the latency of their instructions. Fitted.
    constexpr double stage_cycles_per_instruction = 4;
    const double instructions = (products + loads) * (problem.device.is_cpu ? 1 : block.width) +
                                instructions_per_load * loads + instructions_per_item;
    const double one_item = seconds_of_cycles(
        problem.device, instructions * (problem.in_megakernel ? stage_cycles_per_instruction : 1));
    return memory_seconds(problem) +
           std::max(one_item, seconds_of_operations(problem.device, 2 * items * instructions));
}

}  // namespace

void include_window(KernelBuilder& builder, const Window& window, const Shape& input, const Shape& kernel,
                    const Shape& output) {
    const std::size_t count = window.strides.size();
    builder.include(WindowParameters{.input = {last_axes(input, count, 1)},
                                     .output = {last_axes(output, count, 1)},
                                     .kernel = last_axes(kernel, count, 1),
                                     .stride = last_axes(window.strides, count, 1),
                                     .dilation = last_axes(window.dilations, count, 1),
                                     .pad = last_axes(window.pads_begin, count, 0)});
}

Grouping image_groups(std::size_t rank) {
    Grouping groups{{0}, {}, {}, {}, {1}};
    for (std::int64_t axis = 2; axis < rank; ++axis) groups[4 - rank + axis] = {axis};
    return groups;
}

ResultSpace pixels_by_channels(const Layout& output) {
    return {output.shape, {{}, other_axes({1}, output.shape.size()), {1}}};
}

bool is_depthwise(const Problem& problem) {
    const Shape& filters = problem.inputs[problem.operation.arity - 1].shape;
    return filters[0] == std::get<Convolution>(problem.operation.primitive).groups && filters[1] == 1 &&
           problem.operation.upsampling == Integers{1};
}

Layout depthwise_weights(const Problem& problem) {
    const Layout& filters = problem.inputs[1];
    Integers order = axis_range(1, filters.shape.size());
    order.push_back(0);
    const bool is_integer = is_byte(problem.inputs[0].element);
    return Layout::dense({is_integer ? filters.element : problem.operation.precision, filters.shape}, order);
}

Answer pooling(const Problem& problem) {
    const Layout& input = problem.inputs[0];
    const Grouping groups = image_groups(input.shape.size());
    const std::int64_t width = widest_vector(input, groups, usual_width(problem));

    const auto plan = [&problem, &input, groups, width] {
        const auto& pool = std::get<Pooling>(problem.operation.primitive);
        const Shape& output = problem.output.shape;
        Shape padded = pool.window.pads_end;
        for (std::size_t axis = 0; axis < padded.size(); ++axis)
            padded[axis] = padded[axis] + input.shape[axis + 2];
        const ResultSpace space = pixels_by_channels(problem.output);

        KernelBuilder builder(problem, "pooling");
        builder.read("input", 0, input, groups);
        include_window(builder, pool.window, input.shape, {pool.kernel.begin(), pool.kernel.end()}, output);
        builder.include(PoolingParameters{.pixels = extent(output, space.groups[1]),
                                          .channels = output[1],
                                          .padded = last_axes(padded, padded.size(), 1),
                                          .maximum = pool.mode == PoolingMode::max,
                                          .count_padding = pool.mode == PoolingMode::average_with_padding});
        builder.epilogue(space, width);
        const std::int64_t items = usual_items(problem.device);
        return builder.finish(items, ceil_divide(element_count(output), items * width));
    };
    return std::vector<Offer>{{fmt::format("width={}", width), memory_seconds(problem), plan}};
}

Answer depthwise(const Problem& problem) {
    const auto& convolution = std::get<Convolution>(problem.operation.primitive);
    if (!is_depthwise(problem)) return Declined{"the convolution is not depthwise"};
    const Shape& filters = problem.inputs[1].shape;
    if (filters.size() > 4) return Declined{"the image has three spatial axes"};
    if (filters.back().value() * convolution.window.dilations.back() > longest_window_row)
        return Declined{"a row of the window would not fit in registers"};
    if (is_byte(problem.inputs[0].element) &&
        extent(filters, axis_range(1, filters.size())).value() > exact_byte_products)
        return Declined{"the sums of so many products of bytes would not be exact"};

    const std::int64_t widest =
        widest_vector(problem.inputs[0], image_groups(filters.size()), usual_width(problem));
    constexpr std::array<std::pair<int, int>, 7> blocks{
        {{1, 1}, {1, 2}, {1, 4}, {2, 2}, {2, 4}, {1, 7}, {2, 7}}};
    const bool is_tall = filters.size() == 4 && filters[2].value() > 3;
    std::vector<Offer> offers;
    const auto offer = [&](const DepthwiseBlock& block) {
        if (block.across > 1 && convolution.window.strides.back() > 4) return;
        offers.push_back({fmt::format("block={}x{} width={}", block.down, block.across, block.width),
                          estimate_depthwise(problem, block),
                          [&problem, block] { return plan_depthwise(problem, block); }});
    };
    if (problem.is_provisional) {
        offer({1, 1, widest});
        return offers;
    }
    for (std::int64_t width = widest; width >= std::max<std::int64_t>(widest / 2, 1); width /= 2) {
        for (const auto& [down, across] : blocks) {
            const bool unrolls_far = down > 1 && (filters.size() == 3 || is_tall);
            const bool spills = !problem.device.is_cpu && down * across * width > most_sums;
            if (!unrolls_far && !spills) offer({down, across, width});
        }
    }
    // With only two channels, two lines of a large window are still short enough to unroll.
    if (is_tall && filters[2].value() <= 7 && filters[3].value() <= 7 && widest >= 2 &&
        !problem.device.is_cpu)
        offer({2, 7, 2});
    return offers;
}

}  // namespace clarion
