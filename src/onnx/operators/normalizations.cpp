#include "core/shape.hpp"
#include "onnx/operators.hpp"
#include "onnx/windows.hpp"

namespace clarion::onnx {
namespace {

using enum Function;

float epsilon_of(Call& call) { return call.number("epsilon", 1e-5F); }

/// The type of the statistics that a node gives out. They are computed in f32 or f64 whatever it is.
ElementType stash_of(Call& call) { return element_type(call.integer("stash_type", 1)); }

Operand image_of(Call& call) {
    const Operand image = call.input(0);
    require(image.rank() >= 2, "the input {} has no channels", image.shape());
    return image;
}

/// A vector with a value for each channel, shaped to broadcast against the image.
Operand per_channel(const Operand& vector, const Operand& image) {
    return along_axis(vector.cast(image.element()), 1, image.rank());
}

Operand scale_and_shift(const Operand& image, const Operand& scale, const Operand& shift) {
    const Operand scaled = image * per_channel(scale, image);
    return scaled + per_channel(shift, image);
}

Integers trailing_axes(Call& call) {
    const std::int64_t rank = call.input(0).rank();
    return axis_range(resolve_axis(call.integer("axis", -1), rank), rank);
}

Operand mean_square(const Operand& input, const Integers& axes) {
    return (input * input).then(Reduce{Reduction::mean, axes});
}

Operand deviation(Call& call, const Operand& centered, const Integers& axes) {
    return (mean_square(centered, axes) + epsilon_of(call)).then(sqrt);
}

/// With the batch's own statistics. The further results are the running ones, moved toward those.
Results lower_training_batch_norm(Call& call) {
    const Operand image = image_of(call);
    const Integers axes = other_axes({1}, image.rank());
    Results results = scale_and_shift(normalize(image, axes, epsilon_of(call)), call.input(1), call.input(2));
    const double momentum = call.number("momentum", 0.9F);
    const Operand mean = widened(image).then(Reduce{Reduction::mean, axes});
    for (const Operand& statistic : {mean, mean_square(widened(image) - mean, axes)}) {
        const Operand running = call.input(2 + results.size());
        const Operand moved = running.cast(statistic.element()) * momentum +
                              statistic.reshape(running.shape()) * (1 - momentum);
        results.push_back(moved.cast(running.element()));
    }
    return results;
}

Results lower_batch_norm(Call& call) {
    if (call.flag("training_mode", call.opset() < 14 && call.wants_output(1))) {
        call.support_only<std::int64_t>("spatial", 1);
        return lower_training_batch_norm(call);
    }
    call.disregard({"momentum"});
    const Operand image = image_of(call);
    const ElementType wide = image.element() == ElementType::f64 ? ElementType::f64 : ElementType::f32;
    const auto vector = [&](std::size_t index) { return call.input(index).cast(wide); };
    const Operand scale = vector(1) / (vector(4) + epsilon_of(call)).then(sqrt);
    const Operand shift = vector(2) - vector(3) * scale;
    if (call.flag("spatial", true)) return scale_and_shift(image, scale, shift);
    return scale_and_shift(merge_axes(image, 1, image.rank()), scale, shift).reshape(image.shape());
}

Results lower_image_scaler(Call& call) {
    const Operand image = image_of(call);
    const auto bias = call.get<std::vector<float>>("bias");
    return scale_and_shift(image, image.scalar(call.number("scale", 1)),
                           call.builder().add(Constant{Tensor({std::ssize(bias)}, bias)}));
}

Results lower_instance_norm(Call& call) {
    const Operand image = image_of(call);
    const Operand normalized = normalize(image, axis_range(2, image.rank()), epsilon_of(call));
    return scale_and_shift(normalized, call.input(1), call.input(2));
}

Results lower_group_norm(Call& call) {
    stash_of(call);
    const Operand image = image_of(call);
    const auto groups = call.get<std::int64_t>("num_groups");
    require(groups > 0, "num_groups is {}", groups);
    const Dimension group_size =
        floor_divide(element_count({image.shape().begin() + 1, image.shape().end()}), groups);
    const Operand grouped =
        normalize(image.reshape({image.shape()[0], groups, group_size}), {2}, epsilon_of(call));
    // Before opset 21 there was a scale for each group, not for each channel.
    if (call.opset() < 21)
        return scale_and_shift(grouped, call.input(1), call.input(2)).reshape(image.shape());
    return scale_and_shift(grouped.reshape(image.shape()), call.input(1), call.input(2));
}

Results lower_layer_norm(Call& call) {
    const ElementType stash = stash_of(call);
    const Integers axes = trailing_axes(call);
    Operand result = normalize(call.input(0), axes, epsilon_of(call)) * call.input(1);
    if (const auto bias = call.optional_input(2)) result = result + *bias;
    if (!call.wants_output(1) && !call.wants_output(2)) return result;
    const Operand input = widened(call.input(0));
    const Operand mean = input.then(Reduce{Reduction::mean, axes});
    return {result, mean.cast(stash), deviation(call, input - mean, axes).then(reciprocal).cast(stash)};
}

Results lower_rms_norm(Call& call) {
    const ElementType stash = stash_of(call);
    const Operand input = widened(call.input(0));
    const Operand scale = call.input(1);
    const Integers axes = trailing_axes(call);
    if (axes.size() == 1 && input.element() == ElementType::f32 && !call.wants_output(1))
        return call.input(0).then(RmsNormalize{epsilon_of(call)}).cast(scale.element()) * scale;
    const Operand root = deviation(call, input, axes);
    const Operand result = (input / root).cast(scale.element()) * scale;
    if (!call.wants_output(1)) return result;
    return {result, root.then(reciprocal).cast(stash)};
}

Results lower_lp_norm(Call& call) {
    const std::int64_t order = call.integer("p", 2);
    require(order == 1 || order == 2, "p is {}, not 1 or 2", order);
    const Operand input = widened(call.input(0));
    const Reduce sum{Reduction::sum, {call.integer("axis", -1)}};
    const Operand norm = order == 1 ? input.then(abs).then(sum) : (input * input).then(sum).then(sqrt);
    const Operand zero = input.scalar(0);
    return norm.then(equal, {zero}).then(select, {zero, input / norm}).cast(call.input(0).element());
}

Results lower_mean_variance_norm(Call& call) {
    // ONNX adds it to the deviation, where `Normalize` adds to the variance.
    const float epsilon = call.number("epsilon", 1e-9F);
    Integers axes = call.find<Integers>("axes").value_or(Integers{0, 2, 3});
    if (axes.empty()) axes = axis_range(0, call.input(0).rank());
    const Operand input = widened(call.input(0));
    const Operand centered = input - input.then(Reduce{Reduction::mean, axes});
    return (centered / (mean_square(centered, axes).then(sqrt) + epsilon)).cast(call.input(0).element());
}

/// The mean over `size` neighbouring channels. It is a pooling, once the channels are a spatial axis.
Operand mean_of_neighbours(const Operand& image, std::int64_t size) {
    const Shape& shape = image.shape();
    const Window window{
        .strides = {1, 1}, .dilations = {1, 1}, .pads_begin = {(size - 1) / 2, 0}, .pads_end = {size / 2, 0}};
    const Operand plane = image.reshape({shape[0], 1, shape[1], element_count(axes_of(shape, 2))});
    return pool(plane, {PoolingMode::average_with_padding, {size, 1}, window}).reshape(shape);
}

Results lower_local_response_norm(Call& call) {
    const Operand image = widened(image_of(call));
    const auto size = call.get<std::int64_t>("size");
    require(size > 0, "size is {}", size);
    const Operand energy = mean_of_neighbours(image * image, size);
    const Operand base = energy * call.number("alpha", 1e-4F) + call.number("bias", 1);
    return (image / base.then(power, {base.scalar(call.number("beta", 0.75F))}))
        .cast(call.input(0).element());
}

}  // namespace

OperatorTable normalization_operators() {
    return {
        {"BatchNormalization", lower_batch_norm}, {"GroupNormalization", lower_group_norm},
        {"ImageScaler", lower_image_scaler},      {"InstanceNormalization", lower_instance_norm},
        {"LRN", lower_local_response_norm},       {"LayerNormalization", lower_layer_norm},
        {"LpNormalization", lower_lp_norm},       {"MeanVarianceNormalization", lower_mean_variance_norm},
        {"RMSNormalization", lower_rms_norm},     {"SimplifiedLayerNormalization", lower_rms_norm},
    };
}

}  // namespace clarion::onnx
