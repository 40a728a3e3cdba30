#include "compiler/passes/raise_gelu.hpp"

#include "compiler/passes/rewriting.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace clarion {
namespace {

/// The coefficients, from the constant term on.
using Cubic = std::array<float, 4>;

struct Form {
    Function gelu;
    Function curve;
    Cubic argument;
};

constexpr float tanh_slope = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
constexpr auto forms = std::to_array<Form>({
    {Function::gelu, Function::erf, {0, 1 / std::numbers::sqrt2_v<float>}},
    {Function::gelu_tanh, Function::tanh, {0, tanh_slope, 0, 0.044715F * tanh_slope}},
});

std::optional<Cubic> product_of(const Cubic& left, const Cubic& right) {
    Cubic product{};
    for (std::size_t i = 0; i < left.size(); ++i)
        for (std::size_t j = 0; j < right.size(); ++j) {
            if (left[i] == 0 || right[j] == 0) continue;
            if (i + j >= product.size()) return {};
            product[i + j] += left[i] * right[j];
        }
    return product;
}

/// Multiplies out the sums and products of `x` and numbers, of which models have many orders.
std::optional<Cubic> cubic_in(const Result& x, const Result& result, int steps = 8) {
    if (&result == &x) return Cubic{0, 1};
    if (const auto number = float_of(result)) return Cubic{*number};
    const Node& node = *result.producer;
    if (steps == 0 || !node.is<Pointwise>() || node.inputs.size() != 2) return {};
    std::optional<Cubic> left = cubic_in(x, *node.inputs[0], steps - 1);
    const std::optional<Cubic> right = cubic_in(x, *node.inputs[1], steps - 1);
    if (!left || !right) return {};
    const std::optional<float> number = float_of(*node.inputs[1]);
    if (applies(node, Function::multiply)) return product_of(*left, *right);
    if (applies(node, Function::divide) && number) return product_of(*left, {1 / *number});
    if (applies(node, Function::power) && number == 3.0F && node.inputs[0] == &x) return Cubic{0, 0, 0, 1};
    if (!applies(node, Function::add)) return {};
    std::ranges::transform(*left, *right, left->begin(), std::plus());
    return left;
}

/// True if `gate` is 1 + curve(argument), within the rounding of the constants. In bf16, the roots that GELU
/// uses round to the same numbers as in f16.
bool has_form(const Result& gate, const Result& x, const Form& form) {
    const auto sum = match_with_constant(*gate.producer, Function::add);
    if (!sum || float_of(*sum->constant) != 1.0F || !applies(*sum->data->producer, form.curve)) return false;
    const float tolerance = x.layout.element == ElementType::f32 ? 5e-7F : 3e-4F;
    const auto is_near = [&](float value, float wanted) {
        return std::abs(value - wanted) <= tolerance * wanted;
    };
    const std::optional<Cubic> argument = cubic_in(x, *sum->data->producer->inputs[0]);
    return argument && std::ranges::equal(*argument, form.argument, is_near);
}

}  // namespace

void raise_gelu(Graph& graph, Node& node) {
    // The half may multiply either factor, or their product.
    const Scaled product = without_factors(node.output());
    const Node& multiplication = *product.data->producer;
    if (!applies(multiplication, Function::multiply)) return;
    for (const int first : {0, 1}) {
        const Scaled x = without_factors(*multiplication.inputs[first]);
        const Scaled gate = without_factors(*multiplication.inputs[1 - first]);
        if (product.factor * x.factor * gate.factor != 0.5F || x.data->shape() != node.output().shape())
            continue;
        for (const Form& form : forms) {
            if (!has_form(*gate.data, *x.data, form)) continue;
            Rewriter rewriter(graph, node);
            return rewriter.finish(rewriter.apply(form.gelu, {x.data}));
        }
    }
}

}  // namespace clarion
