#include "core/shape.hpp"
#include "onnx/operators.hpp"

namespace clarion::onnx {
namespace {

using enum Function;

/// Sums of squares, and what ONNX calls the stash type, are f32 whatever the data is.
constexpr ElementType wide = ElementType::f32;

float epsilon_of(Call& call) { return call.number("epsilon", 1e-5F); }

void expect_wide_stash(Call& call) {
    if (const ElementType stash = element_type(call.integer("stash_type", 1)); stash != wide)
        refuse("a stash_type of {} is not supported", stash);
}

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

Results lower_batch_norm(Call& call) {
    call.support_only<std::int64_t>("training_mode", 0);
    call.support_only<std::int64_t>("spatial", 1);
    call.disregard({"momentum"});
    const auto vector = [&](std::size_t index) { return call.input(index).cast(wide); };
    const Operand scale = vector(1) / (vector(4) + epsilon_of(call)).then(sqrt);
    return scale_and_shift(image_of(call), scale, vector(2) - vector(3) * scale);
}

Results lower_instance_norm(Call& call) {
    const Operand image = image_of(call);
    const Operand normalized = image.then(Normalize{axis_range(2, image.rank()), epsilon_of(call)});
    return scale_and_shift(normalized, call.input(1), call.input(2));
}

Results lower_group_norm(Call& call) {
    expect_wide_stash(call);
    const Operand image = image_of(call);
    const auto groups = call.get<std::int64_t>("num_groups");
    require(groups > 0, "num_groups is {}", groups);
    const Dimension group_size =
        floor_divide(element_count({image.shape().begin() + 1, image.shape().end()}), groups);
    const Operand grouped =
        image.reshape({image.shape()[0], groups, group_size}).then(Normalize{{2}, epsilon_of(call)});
    // Before opset 21 there was a scale for each group, not for each channel.
    if (call.opset() < 21)
        return scale_and_shift(grouped, call.input(1), call.input(2)).reshape(image.shape());
    return scale_and_shift(grouped.reshape(image.shape()), call.input(1), call.input(2));
}

Results lower_layer_norm(Call& call) {
    expect_wide_stash(call);
    const Integers axes = trailing_axes(call);
    Operand result = call.input(0).then(Normalize{axes, epsilon_of(call)}) * call.input(1);
    if (const auto bias = call.optional_input(2)) result = result + *bias;
    if (!call.wants_output(1) && !call.wants_output(2)) return result;
    const Operand input = call.input(0).cast(wide);
    const Operand mean = input.then(Reduce{Reduction::mean, axes});
    return {result, mean, (mean_square(input - mean, axes) + epsilon_of(call)).then(sqrt).then(reciprocal)};
}

Results lower_rms_norm(Call& call) {
    expect_wide_stash(call);
    const Operand input = call.input(0).cast(wide);
    const Operand scale = call.input(1);
    return (input / (mean_square(input, trailing_axes(call)) + epsilon_of(call)).then(sqrt))
               .cast(scale.element()) *
           scale;
}

Results lower_lp_norm(Call& call) {
    const std::int64_t order = call.integer("p", 2);
    require(order == 1 || order == 2, "p is {}, not 1 or 2", order);
    const Operand input = call.input(0).cast(wide);
    const Reduce sum{Reduction::sum, {call.integer("axis", -1)}};
    const Operand norm = order == 1 ? input.then(abs).then(sum) : (input * input).then(sum).then(sqrt);
    const Operand zero = input.scalar(0);
    return norm.then(equal, {zero}).then(select, {zero, input / norm}).cast(call.input(0).element());
}

Results lower_mean_variance_norm(Call& call) {
    constexpr double epsilon =
        1e-9;  // ONNX adds it to the deviation, where `Normalize` adds to the variance.
    const Integers axes = call.find<Integers>("axes").value_or(Integers{0, 2, 3});
    const Operand input = call.input(0).cast(wide);
    const Operand centered = input - input.then(Reduce{Reduction::mean, axes});
    return (centered / (mean_square(centered, axes).then(sqrt) + epsilon)).cast(call.input(0).element());
}

/// The mean over neighbouring channels is a pooling, once the channels are a spatial axis.
Results lower_local_response_norm(Call& call) {
    const Operand image = image_of(call).cast(wide);
    const Shape& shape = image.shape();
    const auto size = call.get<std::int64_t>("size");
    require(size > 0, "size is {}", size);
    const Pooling neighbours{.mode = PoolingMode::average_with_padding,
                             .kernel = {size, 1},
                             .window = {.pads_begin = {(size - 1) / 2, 0}, .pads_end = {size / 2, 0}}};
    const Shape plane{shape[0], 1, shape[1], element_count({shape.begin() + 2, shape.end()})};
    const Operand energy = (image * image).reshape(plane).then(neighbours).reshape(shape);
    const Operand base = energy * call.number("alpha", 1e-4F) + call.number("bias", 1);
    return (image / base.then(power, {base.scalar(call.number("beta", 0.75F))}))
        .cast(call.input(0).element());
}

}  // namespace

OperatorTable normalization_operators() {
    return {
        {"BatchNormalization", lower_batch_norm},
        {"GroupNormalization", lower_group_norm},
        {"InstanceNormalization", lower_instance_norm},
        {"LRN", lower_local_response_norm},
        {"LayerNormalization", lower_layer_norm},
        {"LpNormalization", lower_lp_norm},
        {"MeanVarianceNormalization", lower_mean_variance_norm},
        {"RMSNormalization", lower_rms_norm},
    };
}

}  // namespace clarion::onnx
