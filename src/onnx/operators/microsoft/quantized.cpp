// Operators on 8-bit levels. Products sum in i32, and the rest is computed on the values that the levels
// stand for.

#include "onnx/operators/microsoft/microsoft.hpp"

namespace clarion::onnx::microsoft {
namespace {

using enum Function;

constexpr ElementType real = ElementType::f32;

/// The values of the input at `index`, which its scale and zero point follow.
Operand values_at(Call& call, std::size_t index) {
    return call.apply("DequantizeLinear",
                      {call.input(index), call.input(index + 1), call.optional_input(index + 2)})[0];
}

/// By the scale at `index` and the zero point after it. Without that, the levels have the first input's type.
Operand to_levels(Call& call, std::size_t index, const Operand& values) {
    const auto zero_point = call.optional_input(index + 1);
    return call.apply("QuantizeLinear",
                      {values, call.input(index), zero_point ? *zero_point : call.input(0).scalar(0)})[0];
}

Results lower_quantize(Call& call) {
    return call.delegate("QuantizeLinear", {call.input(0), call.input(1), call.optional_input(2)});
}

Results lower_dequantize(Call& call) {
    return call.delegate("DequantizeLinear", {call.input(0), call.input(1), call.optional_input(2)});
}

template <Function Applied>
Results lower_binary(Call& call) {
    return to_levels(call, 6, values_at(call, 0).then(Applied, {values_at(call, 3)}));
}

Results lower_sigmoid(Call& call) { return to_levels(call, 3, values_at(call, 0).then(sigmoid)); }

Results lower_leaky_relu(Call& call) {
    return to_levels(call, 3, call.delegate("LeakyRelu", {values_at(call, 0)})[0]);
}

Results lower_softmax(Call& call) {
    const Operand values = values_at(call, 0);
    const std::int64_t axis = resolve_axis(call.integer("axis", -1), values.rank());
    const Operand rows =
        call.get<std::int64_t>("opset") < 13 ? merge_axes(values, axis, values.rank()) : values;
    return to_levels(call, 3, softmax(rows, axis).reshape(values.shape()));
}

Results pool_as(Call& call, const std::string& operator_name) {
    const Operand image = values_at(call, 0);
    if (!call.flag("channels_last")) return to_levels(call, 3, call.delegate(operator_name, {image})[0]);
    return to_levels(call, 3, channels_last(call.delegate(operator_name, {channels_first(image)})[0]));
}

Results lower_average_pool(Call& call) { return pool_as(call, "AveragePool"); }

Results lower_global_average_pool(Call& call) { return pool_as(call, "GlobalAveragePool"); }

Results lower_concat(Call& call) {
    std::vector parts{values_at(call, 2)};
    while (2 + 3 * parts.size() < call.input_count()) parts.push_back(values_at(call, 2 + 3 * parts.size()));
    return to_levels(call, 0, concatenate(parts, call.get<std::int64_t>("axis")));
}

Results lower_where(Call& call) {
    return to_levels(call, 7, call.input(0).then(select, {values_at(call, 1), values_at(call, 4)}));
}

Results lower_convolution(Call& call) {
    std::vector<std::optional<Operand>> inputs;
    while (inputs.size() < call.input_count()) inputs.push_back(call.optional_input(inputs.size()));
    if (!call.flag("channels_last")) return call.delegate("QLinearConv", inputs);
    inputs.at(0) = channels_first(call.input(0));
    return channels_last(call.delegate("QLinearConv", inputs)[0]);
}

Operand sums_of(Call& call, const Operand& left, const Operand& right,
                const std::optional<Operand>& left_zero, const std::optional<Operand>& right_zero) {
    return call.apply("MatMulInteger", {left, right, left_zero, right_zero})[0];
}

Results lower_gemm(Call& call) {
    const Operand left = call.flag("transA") ? transpose(call.input(0)) : call.input(0);
    const Operand right = call.flag("transB") ? transpose(call.input(3)) : call.input(3);
    const Operand sums =
        plus_input(call, 6, sums_of(call, left, right, call.optional_input(2), call.optional_input(5)));
    const Operand values = sums.cast(real) * (call.input(1) * call.input(4) * call.number("alpha", 1));
    return call.optional_input(7) ? to_levels(call, 7, values) : values;
}

Results lower_matmul_to_float(Call& call) {
    const Operand sums =
        sums_of(call, call.input(0), call.input(1), call.optional_input(4), call.optional_input(5));
    const Operand values = sums.cast(real) * (call.input(2).cast(real) * call.input(3).cast(real));
    return plus_input(call, 6, values.cast(call.input(2).element()));
}

Results lower_dynamic_matmul(Call& call) {
    const std::vector<Operand> data = call.apply("DynamicQuantizeLinear", {call.input(0)});
    const Operand sums = sums_of(call, data[0], call.input(1), data[2], call.optional_input(3));
    return plus_input(call, 4, sums.cast(real) * (data[1] * call.input(2)));
}

Results lower_attention(Call& call) {
    const Operand sums =
        sums_of(call, call.input(0), call.input(1), call.optional_input(6), call.optional_input(7));
    const Operand bias = call.input(2);
    const Operand values = sums.cast(real) * (call.input(3).cast(real) * call.input(4).cast(real));
    return attend_to_projections(call, values.cast(bias.element()) + bias, call.optional_input(5),
                                 call.optional_input(8));
}

Results lower_embed_layer_norm(Call& call) {
    // The five tables from input 2 on have their scales from input 8 on, and their zero points from 13 on.
    std::vector inputs{call.optional_input(0), call.optional_input(1)};
    for (std::size_t index = 2; index < 7; ++index) {
        const std::vector parts{call.optional_input(index), call.optional_input(index + 6),
                                call.optional_input(index + 11)};
        inputs.push_back(parts[0] ? std::optional(call.apply("DequantizeLinear", parts)[0]) : std::nullopt);
    }
    inputs.push_back(call.optional_input(7));
    return call.delegate("com.microsoft.EmbedLayerNormalization", inputs);
}

/// The weights are [directions, inputs, gates]. ONNX Runtime also rounds each step's data to 8 bits, which
/// this does not.
Results lower_dynamic_lstm(Call& call) {
    std::vector<std::optional<Operand>> inputs;
    while (inputs.size() < 8) inputs.push_back(call.optional_input(inputs.size()));
    for (const std::size_t index : {1, 2}) {
        const Operand levels = transpose(call.input(index)).cast(real);
        const auto spread = [&](std::size_t parameter) {
            return call.input(parameter).cast(real).reshape({levels.shape()[0], -1, 1});
        };
        inputs[index] = (levels - spread(7 + 2 * index)) * spread(6 + 2 * index);
    }
    return call.delegate("LSTM", inputs);
}

}  // namespace

OperatorTable quantized_operators() {
    return {
        {"DequantizeLinear", lower_dequantize},
        {"DynamicQuantizeLSTM", lower_dynamic_lstm},
        {"DynamicQuantizeMatMul", lower_dynamic_matmul},
        {"MatMulIntegerToFloat", lower_matmul_to_float},
        {"QAttention", lower_attention},
        {"QEmbedLayerNormalization", lower_embed_layer_norm},
        {"QGemm", lower_gemm},
        {"QLinearAdd", lower_binary<add>},
        {"QLinearAveragePool", lower_average_pool},
        {"QLinearConcat", lower_concat},
        {"QLinearConv", lower_convolution},
        {"QLinearGlobalAveragePool", lower_global_average_pool},
        {"QLinearLeakyRelu", lower_leaky_relu},
        {"QLinearMul", lower_binary<multiply>},
        {"QLinearSigmoid", lower_sigmoid},
        {"QLinearSoftmax", lower_softmax},
        {"QLinearWhere", lower_where},
        {"QuantizeLinear", lower_quantize},
    };
}

}  // namespace clarion::onnx::microsoft
