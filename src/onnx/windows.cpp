#include "onnx/windows.hpp"

#include "onnx/idioms.hpp"

#include <cmath>

namespace clarion::onnx {

using enum Function;

Padding padding_of(Call& call) {
    return call.choose<Padding>("auto_pad", {{"NOTSET", Padding::listed},
                                             {"", Padding::listed},
                                             {"VALID", Padding::none},
                                             {"SAME_UPPER", Padding::same_upper},
                                             {"SAME_LOWER", Padding::same_lower}});
}

Integers list_of(Call& call, const std::string& attribute, std::size_t length, std::int64_t usual) {
    Integers list = call.find<Integers>(attribute).value_or(Integers(length, usual));
    require(list.size() == length, "'{}' has {} entries, not {}", attribute, list.size(), length);
    return list;
}

Window window_of(Call& call, const Shape& image, const Shape& kernel) {
    const std::size_t rank = kernel.size();
    require(image.size() == rank, "the kernel {} does not suit the image {}", kernel, image);
    Window window{.strides = list_of(call, "strides", rank, 1),
                  .dilations = list_of(call, "dilations", rank, 1)};
    for (std::size_t axis = 0; axis < rank; ++axis)
        require(window.strides[axis] > 0 && window.dilations[axis] > 0,
                "strides and dilations must be positive");
    const Integers pads = list_of(call, "pads", 2 * rank, 0);
    const Padding padding = padding_of(call);
    require(padding == Padding::listed || pads == Integers(2 * rank, 0), "it has both pads and auto_pad");

    for (std::size_t axis = 0; axis < rank; ++axis) {
        Dimension before = pads[axis];
        Dimension after = pads[rank + axis];
        if (padding == Padding::same_upper || padding == Padding::same_lower) {
            const Dimension& size = image[axis];
            const Dimension last_start = (ceil_divide(size, window.strides[axis]) - 1) * window.strides[axis];
            const Dimension total =
                max(last_start + (kernel[axis] - 1) * window.dilations[axis] + 1 - size, 0);
            before = padding == Padding::same_upper ? floor_divide(total, 2) : ceil_divide(total, 2);
            after = total - before;
        }
        window.pads_begin.push_back(before);
        window.pads_end.push_back(after);
    }
    return window;
}

Shape kernel_of(Call& call, const Operand& weights) {
    require(weights.rank() > 2, "the weights {} have no kernel", weights.shape());
    Shape kernel = axes_of(weights.shape(), 2);
    if (const auto stated = call.find<Integers>("kernel_shape"))
        require(Shape(stated->begin(), stated->end()) == kernel, "kernel_shape does not match the weights {}",
                weights.shape());
    return kernel;
}

Shape window_places(const Window& window, const Shape& image, const Shape& kernel) {
    Shape places;
    for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
        const Dimension padded = window.pads_begin[axis] + image[axis] + window.pads_end[axis];
        places.push_back(
            floor_divide(padded - (kernel[axis] - 1) * window.dilations[axis] - 1, window.strides[axis]) + 1);
    }
    return places;
}

std::vector<Operand> tap_coordinates(Builder& builder, const Window& window, const Shape& kernel,
                                     const Shape& places) {
    const Shape all = joined(kernel, places);
    std::vector<Operand> coordinates;
    for (const std::int64_t axis : axis_range(0, std::ssize(kernel)))
        coordinates.push_back(builder.coordinates(all, axis) * window.dilations[axis] +
                              builder.coordinates(all, std::ssize(kernel) + axis) * window.strides[axis] -
                              builder.size(window.pads_begin[axis]));
    return coordinates;
}

Operand tap_positions(Builder& builder, const Window& window, const Shape& image, const Shape& kernel,
                      const Shape& places) {
    const std::vector<Operand> coordinates = tap_coordinates(builder, window, kernel, places);
    Operand position = flat_position(coordinates, image);
    for (std::size_t axis = 0; axis < coordinates.size(); ++axis) {
        const Operand& coordinate = coordinates[axis];
        const Operand is_inside =
            coordinate.then(greater_equal, {builder.size(0)})
                .then(logical_and, {coordinate.then(less, {builder.size(image[axis])})});
        position = is_inside.then(select, {position, builder.size(element_count(image))});
    }
    return position.reshape({element_count(kernel), element_count(places)});
}

Operand pool(const Operand& image, const Pooling& pooling) {
    if (image.element() != ElementType::f64) return image.then(pooling);
    const Shape pooled = image.cast(ElementType::f32).then(pooling).shape();
    const Shape plane = axes_of(image.shape(), 2);
    const Shape kernel(pooling.kernel.begin(), pooling.kernel.end());
    const auto reduce = [&](const Operand& pixels, const Window& window, Reduction reduction, float outside) {
        const Operand taps =
            tap_positions(image.builder(), window, axes_of(pixels.shape(), 2), kernel, axes_of(pooled, 2));
        return pad_or_crop(merge_axes(pixels, 2, pixels.rank()), 2, 0, 1, outside)
            .then(Gather{2}, {taps})
            .then(Reduce{reduction, {2}, false});
    };
    if (pooling.mode == PoolingMode::max)
        return reduce(image, pooling.window, Reduction::max, -INFINITY).reshape(pooled);

    // The divisor is the same sum over ones, in a plane that takes in the padding if that counts.
    Window window = pooling.window;
    Shape counted = plane;
    if (pooling.mode == PoolingMode::average_with_padding) {
        for (std::size_t axis = 0; axis < plane.size(); ++axis)
            counted[axis] = window.pads_begin[axis] + plane[axis] + window.pads_end[axis];
        window.pads_begin = window.pads_end = Shape(plane.size(), 0);
    }
    const Operand ones = image.scalar(1).then(Broadcast{joined({1, 1}, counted)});
    return (reduce(image, pooling.window, Reduction::sum, 0) / reduce(ones, window, Reduction::sum, 0))
        .reshape(pooled);
}

Operand convolve_patches(const Operand& patches, const Operand& weights, std::int64_t groups,
                         const Shape& places) {
    const Dimension& batch = patches.shape()[0];
    const Dimension& outputs = weights.shape()[0];
    const Dimension depth = element_count(axes_of(weights.shape(), 1));
    return matrix_product(weights.reshape({groups, floor_divide(outputs, groups), depth}),
                          patches.reshape({batch, groups, depth, element_count(places)}))
        .reshape(joined({batch, outputs}, places));
}

Convolution convolution_of(Call& call, const Operand& image, const Operand& weights) {
    return {window_of(call, axes_of(image.shape(), 2), kernel_of(call, weights)), call.integer("group", 1)};
}

}  // namespace clarion::onnx
