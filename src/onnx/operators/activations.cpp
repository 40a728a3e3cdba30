#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "onnx/operators.hpp"

#include <numbers>

namespace clarion::onnx {
namespace {

using enum Function;

Operand gelu_of(Call& call, const Operand& input) {
    const auto function = call.choose<Function>("approximate", {{"none", gelu}, {"tanh", gelu_tanh}});
    if (input.element() != ElementType::f64) return input.then(function);
    // The functions' coefficients have only the digits of f32.
    using namespace std::numbers;
    const Operand curve =
        function == gelu ? (input / sqrt2).then(erf)
                         : ((input + input * input * input * 0.044715) * (sqrt2 * inv_sqrtpi)).then(tanh);
    return input * (curve + 1) / 2;
}

Results lower_gelu(Call& call) { return gelu_of(call, call.input(0)); }

Results lower_gated_gelu(Call& call) {
    return (gelu_of(call, widened(call.input(0))) * widened(call.input(1))).cast(call.input(0).element());
}

Results lower_leaky_relu(Call& call) {
    const Operand input = call.input(0);
    return input.then(leaky_relu, {input.scalar(call.number("alpha", 0.01F))});
}

/// The input where it is positive, and alpha * (exp(rate * input) - 1) elsewhere.
Operand exponential_linear(const Operand& input, double alpha, double rate = 1) {
    const Operand curve = (input * rate).then(expm1) * alpha;
    return input.then(greater, {input.scalar(0)}).then(select, {input, curve});
}

Results lower_elu(Call& call) { return exponential_linear(call.input(0), call.number("alpha", 1)); }

Results lower_selu(Call& call) {
    return exponential_linear(call.input(0), call.number("alpha", 1.67326324F)) *
           call.number("gamma", 1.05070102F);
}

Results lower_celu(Call& call) {
    const double alpha = call.number("alpha", 1);
    return exponential_linear(call.input(0), alpha, 1 / alpha);
}

Results lower_hard_sigmoid(Call& call) {
    const Operand line = call.input(0) * call.number("alpha", 0.2F) + call.number("beta", 0.5F);
    return line.then(clamp, {line.scalar(0), line.scalar(1)});
}

Results lower_swish(Call& call) {
    const Operand input = call.input(0);
    const float alpha = call.number("alpha", 1);
    return alpha == 1 ? input.then(swish) : input * (input * alpha).then(sigmoid);
}

Results lower_gated_swish(Call& call) { return lower_swish(call)[0] * call.input(1); }

Results lower_mish(Call& call) { return call.input(0) * call.input(0).then(softplus).then(tanh); }

Results lower_affine(Call& call) { return call.input(0) * call.number("alpha", 1) + call.number("beta", 0); }

/// alpha * function(beta * input), as in two experimental operators that ONNX has dropped.
template <Function Applied>
Results lower_scaled(Call& call) {
    return (call.input(0) * call.number("beta", 1)).then(Applied) * call.number("alpha", 1);
}

Results lower_thresholded_relu(Call& call) {
    const Operand input = call.input(0);
    return input.then(thresholded_relu, {input.scalar(call.number("alpha", 1))});
}

Results lower_shrink(Call& call) {
    const Operand input = call.input(0);
    if (!is_real(input.element())) refuse("it takes floating-point tensors, not {}", input.element());
    const float bias = call.number("bias", 0);
    const float threshold = call.number("lambd", 0.5F);
    const Operand upper =
        input.then(greater, {input.scalar(threshold)}).then(select, {input - bias, input.scalar(0)});
    return input.then(less, {input.scalar(-threshold)}).then(select, {input + bias, upper});
}

Results lower_dropout(Call& call) {
    if (call.optional_input(2) && only(call.integers(2)) != 0) refuse("training mode is not supported");
    // Outside training the ratio has no effect.
    call.disregard({"ratio", "seed"});
    call.optional_input(1);
    const Operand input = call.input(0);
    if (!call.wants_output(1)) return input;
    const Operand kept = input.scalar(1).cast(call.opset() < 10 ? input.element() : ElementType::boolean);
    return {input, kept.then(Broadcast{input.shape()})};
}

/// Applies `along(input, axis)`. Before opset 13, the axis and all later ones counted as one.
Results softmax_family(Call& call, Operand (*along)(const Operand&, std::int64_t)) {
    const Operand input = call.input(0);
    const std::int64_t axis = resolve_axis(call.integer("axis", call.opset() < 13 ? 1 : -1), input.rank());
    if (call.opset() >= 13) return along(input, axis);
    return along(merge_axes(input, axis, input.rank()), axis).reshape(input.shape());
}

Results lower_softmax(Call& call) { return softmax_family(call, softmax); }

Results lower_log_softmax(Call& call) { return softmax_family(call, log_softmax); }

Results lower_hardmax(Call& call) {
    return softmax_family(call, [](const Operand& input, std::int64_t axis) {
        return input.then(TopIndices{axis})
            .then(equal, {input.builder().coordinates(input.shape(), axis)})
            .cast(input.element());
    });
}

}  // namespace

OperatorTable activation_operators() {
    return {
        {"Affine", lower_affine},
        {"Celu", lower_celu},
        {"Dropout", lower_dropout},
        {"Elu", lower_elu},
        {"GeGLU", lower_gated_gelu},
        {"Gelu", lower_gelu},
        {"HardSigmoid", lower_hard_sigmoid},
        {"HardSwish", pointwise<hard_swish>},
        {"Hardmax", lower_hardmax},
        {"LeakyRelu", lower_leaky_relu},
        {"LogSoftmax", lower_log_softmax},
        {"Mish", lower_mish},
        {"PRelu", pointwise<leaky_relu>},
        {"ParametricSoftplus", lower_scaled<softplus>},
        {"Relu", pointwise<relu>},
        {"ScaledTanh", lower_scaled<tanh>},
        {"Selu", lower_selu},
        {"Shrink", lower_shrink},
        {"Sigmoid", pointwise<sigmoid>},
        {"Softmax", lower_softmax},
        {"Softplus", pointwise<softplus>},
        {"Softsign", pointwise<softsign>},
        {"SwiGLU", lower_gated_swish},
        {"Swish", lower_swish},
        {"ThresholdedRelu", lower_thresholded_relu},
    };
}

}  // namespace clarion::onnx
