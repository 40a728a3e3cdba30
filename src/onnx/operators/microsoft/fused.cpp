// Convolutions, products and activations that the optimiser has joined. The compiler fuses their parts again.

#include "onnx/operators/microsoft/microsoft.hpp"

#include <algorithm>

namespace clarion::onnx::microsoft {
namespace {

using enum Function;

/// Applies the operator that the attribute `activation` names, if any.
Operand activate(Call& call, const Operand& input, std::map<std::string, Attribute> parameters) {
    static const std::set<std::string> activations{"Clip",        "Elu",
                                                   "HardSigmoid", "HardSwish",
                                                   "LeakyRelu",   "ParametricSoftplus",
                                                   "Relu",        "ScaledTanh",
                                                   "Selu",        "Sigmoid",
                                                   "Softplus",    "Softsign",
                                                   "Tanh",        "ThresholdedRelu"};
    const std::string name = call.find<std::string>("activation").value_or("");
    if (name.empty()) return input;
    if (!activations.contains(name)) refuse("the activation '{}' is not supported", name);
    return call.apply(name, {input}, std::move(parameters))[0];
}

Results lower_fused_convolution(Call& call) {
    const Operand sums = call.delegate("Conv", {call.input(0), call.input(1), call.optional_input(2)})[0];
    const auto values = call.find<std::vector<float>>("activation_params").value_or(std::vector<float>());
    require(values.size() <= 2, "an activation cannot have {} parameters", values.size());
    const bool is_clip = call.find<std::string>("activation") == "Clip";
    std::map<std::string, Attribute> parameters;
    if (!values.empty()) parameters[is_clip ? "min" : "alpha"] = values[0];
    if (values.size() > 1) parameters[is_clip ? "max" : "beta"] = values[1];
    return activate(call, plus_input(call, 3, sums), parameters);
}

Results lower_channels_last_convolution(Call& call) {
    return channels_last(call.delegate(
        "Conv", {channels_first(call.input(0)), channels_first(call.input(1)), call.optional_input(2)})[0]);
}

Results lower_channels_last_max_pool(Call& call) {
    return channels_last(call.delegate("MaxPool", {channels_first(call.input(0))})[0]);
}

Results lower_fused_gemm(Call& call) {
    std::map<std::string, Attribute> parameters;
    for (const std::string name : {"alpha", "beta", "gamma"})
        if (const auto value = call.find<float>("activation_" + name)) parameters[name] = *value;
    return activate(call, call.delegate("Gemm", {call.input(0), call.input(1), call.optional_input(2)})[0],
                    parameters);
}

Results lower_fused_matmul(Call& call) {
    const auto factor = [&](std::size_t index, const std::string& letter) {
        Operand input = call.input(index);
        const bool has_rows_first = call.flag("transBatch" + letter);
        const bool is_transposed = call.flag("trans" + letter);
        if (input.rank() < 2) return input;
        if (has_rows_first) {
            Integers order = axis_range(0, input.rank());
            std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
            input = input.then(Permute{order});
        }
        return is_transposed ? transpose(input) : input;
    };
    return matrix_product(factor(0, "A"), factor(1, "B")) * call.number("alpha", 1);
}

Results lower_gelu(Call& call) { return call.apply("Gelu", {call.input(0)}); }

Results lower_bias_gelu(Call& call) { return call.apply("Gelu", {call.input(0) + call.input(1)}); }

Results lower_fast_gelu(Call& call) { return plus_input(call, 1, call.input(0)).then(gelu_tanh); }

Results lower_matmul_fast_gelu(Call& call) {
    return plus_input(call, 2, matrix_product(call.input(0), call.input(1))).then(gelu_tanh);
}

Results lower_quick_gelu(Call& call) {
    return call.apply("Swish", {call.input(0)}, {{"alpha", call.number("alpha", 1.702F)}});
}

Results lower_bias_split_gelu(Call& call) {
    const Operand both = call.input(0) + call.input(1);
    const Dimension half = floor_divide(both.shape()[resolve_axis(-1, both.rank())], 2);
    return both.slice(-1, 0, half) * both.slice(-1, half, half).then(gelu);
}

Results lower_bias_add(Call& call) { return call.input(0) + call.input(1) + call.input(2); }

Results lower_triangle(Call& call) { return call.delegate("Trilu", {call.input(0), call.optional_input(1)}); }

}  // namespace

OperatorTable fused_operators() {
    return {
        {"BiasAdd", lower_bias_add},
        {"BiasGelu", lower_bias_gelu},
        {"BiasSplitGelu", lower_bias_split_gelu},
        {"FastGelu", lower_fast_gelu},
        {"FusedConv", lower_fused_convolution},
        {"FusedGemm", lower_fused_gemm},
        {"FusedMatMul", lower_fused_matmul},
        {"Gelu", lower_gelu},
        {"GemmFastGelu", lower_matmul_fast_gelu},
        {"NhwcConv", lower_channels_last_convolution},
        {"NhwcMaxPool", lower_channels_last_max_pool},
        {"QuickGelu", lower_quick_gelu},
        {"TransposeMatMul", lower_fused_matmul},
        {"Trilu", lower_triangle},
    };
}

}  // namespace clarion::onnx::microsoft
