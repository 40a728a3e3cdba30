// Convolution and pooling.

#include "onnx/windows.hpp"

#include "onnx/operators.hpp"

#include <algorithm>
#include <cmath>

namespace clarion::onnx {
namespace {

using enum Function;

Results lower_convolution(Call& call) {
    std::vector<Operand> others{call.input(1)};
    if (const auto bias = call.optional_input(2)) others.push_back(*bias);
    return call.input(0).then(convolution_of(call, call.input(0), call.input(1)), others);
}

Pooling pooling_of(Call& call, PoolingMode mode) {
    const auto kernel = call.get<Integers>("kernel_shape");
    const Window window = window_of(call, axes_of(call.input(0).shape(), 2), {kernel.begin(), kernel.end()});
    return {mode, kernel, window, call.flag("ceil_mode")};
}

/// Where each maximum lies in the flattened image.
Operand positions_of_maxima(const Operand& image, const Pooling& pooling, const Shape& pooled,
                            bool is_column_major) {
    Builder& builder = image.builder();
    const Shape plane = axes_of(image.shape(), 2);
    const Operand taps = tap_positions(builder, pooling.window, plane,
                                       {pooling.kernel.begin(), pooling.kernel.end()}, axes_of(pooled, 2));
    // A tap in the padding names the element after the plane.
    const Operand patches =
        pad_or_crop(merge_axes(image, 2, image.rank()), 2, 0, 1, -INFINITY).then(Gather{2}, {taps});
    Operand position =
        gather_at(taps, {item_at(patches.then(TopIndices{2}), 2, 0), builder.coordinates(taps.shape(), 1)});
    if (is_column_major) {
        const Operand numbers =
            builder.add(Range{.count = element_count(plane)}).reshape({plane.rbegin(), plane.rend()});
        Integers order = axis_range(0, numbers.rank());
        std::ranges::reverse(order);
        position = numbers.then(Permute{order}).reshape({-1}).then(Gather{}, {position});
    }
    const Shape& shape = position.shape();
    return flat_position({builder.coordinates(shape, 0), builder.coordinates(shape, 1), position},
                         {shape[0], shape[1], element_count(plane)})
        .reshape(pooled);
}

Results lower_max_pool(Call& call) {
    const ElementType element = call.input(0).element();
    const Operand image =
        call.input(0).cast(size_of(element) == 1 ? ElementType::f32 : element);  // Even f16 holds bytes.
    const Pooling pooling = pooling_of(call, PoolingMode::max);
    const bool is_column_major = call.flag("storage_order");
    const Operand maxima = pool(image, pooling).cast(element);
    if (!call.wants_output(1)) return maxima;
    return {maxima, positions_of_maxima(image, pooling, maxima.shape(), is_column_major)};
}

Results lower_average_pool(Call& call) {
    const bool counts_padding = call.flag("count_include_pad");
    return pool(call.input(0),
                pooling_of(call, counts_padding ? PoolingMode::average_with_padding : PoolingMode::average));
}

/// The p-norm, by way of a function that sums.
Results norm_of(Call& call, const auto& sum) {
    const Operand input = widened(call.input(0));
    const auto order = static_cast<double>(call.integer("p", 2));
    require(order > 0, "p is {}", order);
    return sum(input.then(abs).then(power, {input.scalar(order)}))
        .then(power, {input.scalar(1 / order)})
        .cast(call.input(0).element());
}

Results lower_lp_pool(Call& call) {
    Pooling pooling = pooling_of(call, PoolingMode::average_with_padding);
    return norm_of(call, [&](const Operand& terms) {
        // With the overhang of the last window made padding, every mean is over the whole kernel.
        const Shape kernel(pooling.kernel.begin(), pooling.kernel.end());
        const Shape places = axes_of(pool(terms, pooling).shape(), 2);
        Window& window = pooling.window;
        for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
            const Dimension reach =
                (places[axis] - 1) * window.strides[axis] + (kernel[axis] - 1) * window.dilations[axis] + 1;
            window.pads_end[axis] = max(reach - window.pads_begin[axis] - terms.shape()[axis + 2], 0);
        }
        pooling.ceil_mode = false;
        return pool(terms, pooling) * element_count(kernel).value();
    });
}

Results lower_global_lp_pool(Call& call) {
    return norm_of(call, [](const Operand& terms) {
        return terms.then(Reduce{Reduction::sum, axis_range(2, terms.rank())});
    });
}

/// A depthwise convolution over earlier samples only. The second result is the history for the next call.
Results lower_causal_convolution(Call& call) {
    const Operand input = call.input(0);
    const Operand weights = call.input(1);
    require(input.rank() == 3 && weights.rank() == 3, "the input and the weights need 3 axes");
    const std::int64_t dilation = call.integer("dilation", 1);
    const Dimension history = (weights.shape()[2] - 1) * dilation;
    const auto past = call.optional_input(3);
    const Operand samples = past ? concatenate({*past, input}, 2) : pad_or_crop(input, 2, history, 0);
    std::vector others{weights};
    if (const auto bias = call.optional_input(2)) others.push_back(*bias);
    const Convolution convolution{{.dilations = {dilation}}, weights.shape()[0].value()};
    const auto activation =
        call.choose<Function>("activation", {{"none", identity}, {"silu", swish}, {"swish", swish}});
    return {input.shape()[2] == 0 ? input : samples.then(convolution, others).then(activation),
            samples.slice(2, input.shape()[2], history)};
}

Results lower_image_patches(Call& call) {
    const Operand image = call.input(0);
    const auto sides = call.get<Integers>("kernel_shape");
    const Shape kernel(sides.begin(), sides.end());
    const Shape plane = axes_of(image.shape(), 2);
    const Window window = window_of(call, plane, kernel);
    const Shape places = window_places(window, plane, kernel);
    return merge_axes(image, 2, image.rank())
        .then(Gather{2}, {tap_positions(call.builder(), window, plane, kernel, places)})
        .reshape(joined({image.shape()[0], image.shape()[1] * element_count(kernel)}, places));
}

}  // namespace

OperatorTable window_operators() {
    return {
        {"AveragePool", lower_average_pool},
        {"CausalConvWithState", lower_causal_convolution},
        {"Conv", lower_convolution},
        {"GlobalLpPool", lower_global_lp_pool},
        {"LpPool", lower_lp_pool},
        {"MaxPool", lower_max_pool},
        {"clarion.ImagePatches", lower_image_patches},
    };
}

}  // namespace clarion::onnx
