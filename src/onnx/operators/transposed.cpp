// The transposes of convolution, pooling and taking patches.

#include "onnx/operators.hpp"
#include "onnx/windows.hpp"

namespace clarion::onnx {
namespace {

Operand zeros(const Operand& like, const Shape& shape) { return like.scalar(0).then(Broadcast{shape}); }

/// Rearranges weights [channels, outputs / groups, kernel...] for a convolution that has an output channel
/// for each group, each phase within a stride and each output: [all those, channels / groups, taps...].
Operand weights_by_phase(const Operand& weights, const Window& window, std::int64_t groups) {
    Operand kernels = merge_axes(weights, 0, 2);
    Shape split{kernels.shape()[0]};
    Integers order{0};
    Shape taps;
    for (std::int64_t axis = 1; axis < kernels.rank(); ++axis) {
        const std::int64_t stride = window.strides[axis - 1];
        const std::int64_t dilation = window.dilations[axis - 1];
        const Dimension span = (kernels.shape()[axis] - 1) * dilation + 1;
        kernels =
            merge_axes(pad_or_crop(unsqueeze(kernels, axis + 1), axis + 1, 0, dilation - 1), axis, axis + 2);
        taps.push_back(ceil_divide(span, stride));
        kernels = pad_or_crop(kernels, axis, 0, taps.back() * stride - kernels.shape()[axis]);
        split = joined(split, {taps.back(), stride});
        order.insert(order.begin() + axis, 2 * axis);
        order.push_back(2 * axis - 1);
    }
    const Dimension channels = floor_divide(weights.shape()[0], groups);
    const Dimension outputs = weights.shape()[1];
    const Dimension phases = element_count({window.strides.begin(), window.strides.end()});
    const Operand grouped = kernels.reshape(split)
                                .then(Permute{order})
                                .reshape({groups, channels, outputs, phases, element_count(taps)});
    return reverse(grouped, 4)
        .then(Permute{{0, 3, 2, 1, 4}})
        .reshape(joined({groups * phases * outputs, channels}, taps));
}

/// Turns that convolution's result into [batch, groups * outputs, places * phases...]. With its channels
/// last, the outputs stay side by side, and along one axis nothing moves at all.
Operand interleave_phases(const Operand& image, const Integers& strides, std::int64_t groups) {
    const Shape phases(strides.begin(), strides.end());
    const Dimension& batch = image.shape()[0];
    const Dimension outputs = floor_divide(image.shape()[1], groups * element_count(phases));
    const std::int64_t rank = std::ssize(strides);
    // The batch and the groups share an axis only to leave room for three spatial ones, since it may cost a
    // copy.
    const Shape leading = rank < 3 ? Shape{batch, groups} : Shape{batch * groups};
    const std::int64_t first = std::ssize(leading);
    const Operand split =
        image.reshape(joined(joined(leading, phases), joined({outputs}, axes_of(image.shape(), 2))));
    Shape shape{batch, groups * outputs};
    Integers order = axis_range(0, first);
    order.push_back(first + rank);
    for (std::int64_t axis = 0; axis < rank; ++axis) {
        order.insert(order.end(), {first + rank + 1 + axis, first + axis});
        shape.push_back(image.shape()[axis + 2] * strides[axis]);
    }
    return split.then(Permute{order}).reshape(shape);
}

/// One ordinary convolution computes all phases of the stride, so it runs on the fast kernels with no zeros
/// put between the pixels.
Results lower_transposed_convolution(Call& call) {
    const Operand image = call.input(0);
    const Shape kernel = kernel_of(call, call.input(1));
    const std::size_t rank = kernel.size();
    const Window window = window_of(call, axes_of(image.shape(), 2), kernel);
    const Padding padding = padding_of(call);
    const Integers extra = list_of(call, "output_padding", rank, 0);
    const auto stated = call.find<Integers>("output_shape");
    require(!stated || stated->size() >= rank, "output_shape has too few entries");
    const std::int64_t groups = call.integer("group", 1);
    const Operand weights = weights_by_phase(call.input(1), window, groups);

    Shape borders = axes_of(weights.shape(), 2);
    for (Dimension& border : borders) border = border - 1;
    Operand result = interleave_phases(
        image.then(Convolution{{.pads_begin = borders, .pads_end = borders}, groups}, {weights}),
        window.strides, groups);
    for (std::size_t axis = 0; axis < rank; ++axis) {
        const Dimension& size = image.shape()[axis + 2];
        const Dimension whole =
            (size - 1) * window.strides[axis] + (kernel[axis] - 1) * window.dilations[axis] + 1 + extra[axis];
        Dimension before = window.pads_begin[axis];
        Dimension length = whole - before - window.pads_end[axis];
        if (stated || padding == Padding::same_upper || padding == Padding::same_lower) {
            length = stated ? (*stated)[stated->size() - rank + axis] : size * window.strides[axis];
            before = floor_divide(max(whole - length, 0) + (padding == Padding::same_upper ? 0 : 1), 2);
        }
        result = pad_or_crop(result, axis + 2, 0 - before, before + length - result.shape()[axis + 2]);
    }
    const auto bias = call.optional_input(2);
    return bias ? result + along_axis(*bias, 1, result.rank()) : result;
}

Results lower_max_unpool(Call& call) {
    const Operand maxima = call.input(0);
    const auto kernel = call.get<Integers>("kernel_shape");
    const Window window = window_of(call, axes_of(maxima.shape(), 2), {kernel.begin(), kernel.end()});
    Shape shape = maxima.shape();
    for (std::size_t axis = 0; axis < kernel.size(); ++axis)
        shape[axis + 2] = (shape[axis + 2] - 1) * window.strides[axis] + kernel[axis] -
                          window.pads_begin[axis] - window.pads_end[axis];
    // ONNX's reference counts the indices in the inferred shape, and runtimes in the stated one.
    if (const auto stated = call.integers("output_shape", 2);
        stated && Shape(stated->begin(), stated->end()) != shape)
        refuse("an output_shape other than {} is ambiguous", shape);
    const auto flat = [](const Operand& tensor) { return merge_axes(tensor, 0, tensor.rank()); };
    return zeros(maxima, {element_count(shape)})
        .then(Scatter{}, {flat(call.input(1)), flat(maxima)})
        .reshape(shape);
}

Results lower_columns_to_image(Call& call) {
    const Operand columns = call.input(0);
    require(columns.rank() == 3, "the input {} does not have 3 axes", columns.shape());
    const Shape plane = call.sizes(1);
    const Shape kernel = call.sizes(2);
    const Window window = window_of(call, plane, kernel);
    const Operand taps =
        tap_positions(call.builder(), window, plane, kernel, window_places(window, plane, kernel));
    const Shape planes{columns.shape()[0], floor_divide(columns.shape()[1], element_count(kernel))};
    const Operand updates = columns.reshape(joined(planes, {element_count(taps.shape())}));
    return zeros(columns, joined(planes, {element_count(plane)}))
        .then(Scatter{2, ScatterMode::add}, {merge_axes(taps, 0, 2), updates})
        .reshape(joined(planes, plane));
}

}  // namespace

OperatorTable transposed_operators() {
    return {
        {"Col2Im", lower_columns_to_image},
        {"ConvTranspose", lower_transposed_convolution},
        {"MaxUnpool", lower_max_unpool},
    };
}

}  // namespace clarion::onnx
