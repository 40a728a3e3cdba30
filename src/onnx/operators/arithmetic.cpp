// Arithmetic, comparison, logic and casts.

#include "core/element_type.hpp"
#include "onnx/operators.hpp"

#include <limits>

namespace clarion::onnx {
namespace {

using enum Function;

template <Function Applied>
Results variadic(Call& call) {
    const std::vector<Operand> inputs = call.inputs();
    Operand result = inputs[0];
    for (const Operand& input : std::span(inputs).subspan(1)) result = result.then(Applied, {input});
    return result;
}

Results lower_mean(Call& call) {
    return variadic<add>(call)[0] * (1.0 / static_cast<double>(call.inputs().size()));
}

bool is_two(const Operand& operand) {
    const auto value = element_count(operand.shape()) == 1 ? operand.known() : std::nullopt;
    return value &&
           (value->items[0] == ShapeValue::Item(2.0F) || value->items[0] == ShapeValue::Item(Dimension(2)));
}

Results lower_power(Call& call) {
    const Operand base = call.input(0);
    const Operand exponent = call.input(1);
    if (is_two(exponent) && exponent.rank() <= base.rank()) return base * base;
    if (exponent.element() == base.element()) return base.then(power, {exponent});
    // A type that holds both: an integer base may have a fractional exponent, and f16 holds few integers.
    ElementType common =
        is_integer(base.element()) && is_integer(exponent.element()) ? ElementType::i64 : ElementType::f32;
    if (base.element() == ElementType::f64 || (is_integer(base.element()) && is_real(exponent.element())))
        common = ElementType::f64;
    return base.cast(common).then(power, {exponent.cast(common)}).cast(base.element());
}

Results lower_modulo(Call& call) {
    const Operand dividend = call.input(0);
    const Operand divisor = call.input(1);
    // Spelt out for integers, so that shape arithmetic folds.
    const Operand rest = is_real(dividend.element()) ? dividend.then(remainder, {divisor})
                                                     : dividend - dividend / divisor * divisor;
    if (call.flag("fmod")) return rest;
    // The result takes the divisor's sign.
    const Operand zero = rest.scalar(0);
    const Operand opposed =
        divisor.then(less, {zero}).then(select, {rest.then(greater, {zero}), rest.then(less, {zero})});
    const Operand result = opposed.then(select, {rest + divisor, rest});
    if (!is_real(rest.element())) return result;
    return rest.then(equal, {zero}).then(select, {divisor.then(sign) * 0, result});
}

Results lower_shift(Call& call) {
    const auto shift = call.choose<Function>("direction", {{"LEFT", shift_left}, {"RIGHT", shift_right}});
    const Operand bits = call.input(0);
    const Operand count = call.input(1);
    if (shift == shift_left || !is_signed_integer(bits.element())) return bits.then(shift, {count});
    // A negative number fills with ones, even where all its bits are shifted out.
    const Operand filled = bits.then(bitwise_not).then(shift, {count}).then(bitwise_not);
    return bits.then(less, {bits.scalar(0)}).then(select, {filled, bits.then(shift, {count})});
}

/// The logarithm of the rounded sum, corrected by how much of the input that sum has kept.
Results lower_log_one_plus(Call& call) {
    const Operand input = widened(call.input(0));
    const Operand sum = input + 1;
    const Operand kept = sum - 1;
    const Operand corrected =
        sum.then(log) * kept.then(equal, {input}).then(select, {sum.scalar(1), input / kept});
    return kept.then(equal, {sum.scalar(0)}).then(select, {input, corrected}).cast(call.input(0).element());
}

Results lower_clip(Call& call) {
    const Operand input = call.input(0);
    const auto bound = [&](const std::string& attribute, std::size_t index) -> std::optional<Operand> {
        if (const auto number = call.find<float>(attribute)) return input.scalar(*number);
        const auto operand = call.optional_input(index);
        return operand ? std::optional(operand->reshape({})) : std::nullopt;
    };
    const auto low = bound("min", 1);
    const auto high = bound("max", 2);
    if (low && high) return input.then(clamp, {*low, *high});
    if (low) return input.then(maximum, {*low});
    return high ? input.then(minimum, {*high}) : input;
}

Results lower_is_infinite(Call& call) {
    const Operand input = call.input(0);
    const auto detects = [&](const std::string& attribute, double direction) {
        // Nothing equals NaN.
        using Limits = std::numeric_limits<double>;
        const double sought =
            call.flag(attribute, true) ? direction * Limits::infinity() : Limits::quiet_NaN();
        return input.then(equal, {input.scalar(sought)});
    };
    return detects("detect_negative", -1).then(logical_or, {detects("detect_positive", 1)});
}

Results cast_to(Call& call, ElementType element) {
    call.disregard({"saturate", "round_mode"});  // They concern float8 alone.
    return call.input(0).cast(element);
}

Results lower_cast(Call& call) { return cast_to(call, element_type(call.get<std::int64_t>("to"))); }

Results lower_cast_like(Call& call) { return cast_to(call, call.input(1).element()); }

Results lower_bit_cast(Call& call) {
    return call.input(0).then(Bitcast{element_type(call.get<std::int64_t>("to"))});
}

}  // namespace

OperatorTable arithmetic_operators() {
    return {
        {"Abs", pointwise<abs>},
        {"Acos", pointwise<acos>},
        {"Acosh", pointwise<acosh>},
        {"Add", pointwise<add>},
        {"And", pointwise<logical_and>},
        {"Asin", pointwise<asin>},
        {"Asinh", pointwise<asinh>},
        {"Atan", pointwise<atan>},
        {"Atanh", pointwise<atanh>},
        {"BitCast", lower_bit_cast},
        {"BitShift", lower_shift},
        {"BitwiseAnd", pointwise<bitwise_and>},
        {"BitwiseNot", pointwise<bitwise_not>},
        {"BitwiseOr", pointwise<bitwise_or>},
        {"BitwiseXor", pointwise<bitwise_xor>},
        {"Cast", lower_cast},
        {"CastLike", lower_cast_like},
        {"Ceil", pointwise<ceil>},
        {"Clip", lower_clip},
        {"Cos", pointwise<cos>},
        {"Cosh", pointwise<cosh>},
        {"Div", pointwise<divide>},
        {"Equal", pointwise<equal>},
        {"Erf", pointwise<erf>},
        {"Exp", pointwise<exp>},
        {"Expm1", pointwise<expm1>},
        {"Floor", pointwise<floor>},
        {"Greater", pointwise<greater>},
        {"GreaterOrEqual", pointwise<greater_equal>},
        {"IsInf", lower_is_infinite},
        {"IsNaN", pointwise<is_nan>},
        {"Less", pointwise<less>},
        {"LessOrEqual", pointwise<less_equal>},
        {"Log", pointwise<log>},
        {"Log1p", lower_log_one_plus},
        {"Max", variadic<maximum>},
        {"Mean", lower_mean},
        {"Min", variadic<minimum>},
        {"Mod", lower_modulo},
        {"Mul", pointwise<multiply>},
        {"Neg", pointwise<negate>},
        {"Not", pointwise<logical_not>},
        {"Or", pointwise<logical_or>},
        {"Pow", lower_power},
        {"Reciprocal", pointwise<reciprocal>},
        {"Round", pointwise<round>},
        {"Sign", pointwise<sign>},
        {"Sin", pointwise<sin>},
        {"Sinh", pointwise<sinh>},
        {"Sqrt", pointwise<sqrt>},
        {"Sub", pointwise<subtract>},
        {"Sum", variadic<add>},
        {"Tan", pointwise<tan>},
        {"Tanh", pointwise<tanh>},
        {"Where", pointwise<select>},
        {"Xor", pointwise<logical_xor>},
    };
}

}  // namespace clarion::onnx
