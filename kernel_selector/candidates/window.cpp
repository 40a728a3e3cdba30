// The geometry of a sliding window, and pooling.

#include "kernel_selector/candidates/window.hpp"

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
    Literal maximum, count_padding, along_pixels;

    static constexpr std::string_view file = "window/pooling.cl";
    static void fields(auto& self, auto&& field) {
        field("PIXELS", self.pixels);
        field("CHANNELS", self.channels);
        field("PADDED", self.padded);
        field("MAXIMUM", self.maximum);
        field("COUNT_PADDING", self.count_padding);
        field("ALONG_PIXELS", self.along_pixels);
    }
};

/// The last `count` values, and `missing` for the axes before them.
template <typename Item>
PerAxis last_axes(const std::vector<Item>& values, std::size_t count, std::int64_t missing) {
    std::array<Dimension, 3> axes{missing, missing, missing};
    std::copy(values.end() - count, values.end(), axes.end() - count);
    return axes;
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
                                          .count_padding = pool.mode == PoolingMode::average_with_padding,
                                          .along_pixels = width == 1 && input.order().back() > 1});
        builder.epilogue(space, width);
        const std::int64_t items = usual_items(problem.device);
        return builder.finish(items, ceil_divide(element_count(output), items * width));
    };
    return std::vector<Offer>{{fmt::format("width={}", width), memory_seconds(problem), plan}};
}

}  // namespace clarion
