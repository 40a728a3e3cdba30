// Operators that make a tensor from its description.

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "onnx/operators.hpp"
#include "onnx/run_time_sizes.hpp"

#include <bit>
#include <cmath>
#include <numbers>

namespace clarion::onnx {
namespace {

using enum Function;

Tensor constant_of(Call& call) {
    if (const auto number = call.find<float>("value_float")) return {Shape{}, std::vector{*number}};
    if (const auto numbers = call.find<std::vector<float>>("value_floats"))
        return {{std::ssize(*numbers)}, *numbers};
    if (const auto integer = call.find<std::int64_t>("value_int")) return Tensor::of_integers({}, {*integer});
    if (const auto list = call.find<Integers>("value_ints"))
        return Tensor::of_integers({std::ssize(*list)}, *list);
    if (!call.find<Tensor>("value")) call.refuse_unread();
    return call.get<Tensor>("value");
}

Results lower_constant(Call& call) { return call.builder().add(Constant{constant_of(call)}); }

Results lower_constant_of_shape(Call& call) {
    const Tensor value = call.find<Tensor>("value").value_or(Tensor(Shape{}, std::vector{0.0F}));
    return call.builder().add(Constant{value}).reshape({}).then(Broadcast{call.sizes(0)});
}

/// The length of a range of floats.
Dimension length_of(const Operand& span, const Operand& step) {
    const Operand length = (span / step).then(ceil).then(relu);
    return only(read_sizes(length.cast(ElementType::i64)));
}

/// A bound of a range, if it is known to be whole. Exporters cast sizes to the type of a range of floats.
std::optional<Dimension> whole_number(const Operand& bound) {
    if (is_integer(bound.element())) return only(known_items(bound));
    const Builder::Step& step = step_of(bound);
    if (const auto* const constant = std::get_if<Constant>(&step.primitive)) {
        constexpr float largest_exact = 1 << 24;
        const float number = std::floor(only(constant->value.to_floats()));
        const Tensor whole = Tensor(Shape{}, std::vector{number}).convert(bound.element());
        if (!(std::abs(number) <= largest_exact) ||
            !std::ranges::equal(whole.bytes(), constant->value.bytes()))
            return {};
        return static_cast<std::int64_t>(number);
    }
    const bool keeps_value =
        std::holds_alternative<Reshape>(step.primitive) ||
        (std::holds_alternative<Reorder>(step.primitive) && size_of(bound.element()) >= 4);
    return keeps_value ? whole_number(input_of(bound)) : std::nullopt;
}

Results lower_range(Call& call) {
    call.disregard({"stash_type"});  // Narrow floats are always widened.
    const ElementType element = call.input(0).element();
    const auto bound = [&](std::size_t index) {
        return (is_real(element) ? widened(call.input(index)) : call.input(index)).reshape({});
    };
    const Operand start = bound(0);
    const Operand span = bound(1) - start;
    const Operand step = bound(2);
    const auto first = whole_number(start), limit = whole_number(call.input(1)), stride = whole_number(step);
    require(stride != 0, "the step is zero");
    if (first && limit && stride && stride->is_constant()) {
        const Dimension count = floor_divide(*limit - *first - (stride->value() > 0 ? 1 : -1), *stride) + 1;
        return call.builder().add(Range{*first, max(count, 0), stride->value()}).cast(element);
    }
    if (is_real(element)) {
        const Operand places = call.builder().add(Range{.count = length_of(span, step)});
        return (places.cast(step.element()) * step + start).cast(element);
    }
    const Dimension count = only(read_sizes(((span + step - step.then(sign)) / step).then(relu)));
    return call.builder().add(Range{.count = count}).cast(element) * step + start;
}

/// Column minus row, for the matrices in the last two axes: 0 on the diagonal, and positive above it.
Operand diagonal_numbers(Call& call) {
    const Operand input = call.input(0);
    require(input.rank() >= 2, "the input {} holds no matrix", input.shape());
    const Operand rows = call.builder().coordinates(input.shape(), input.rank() - 2);
    return call.builder().coordinates(input.shape(), input.rank() - 1) - rows;
}

Results lower_eye_like(Call& call) {
    const auto type = call.find<std::int64_t>("dtype");
    const Operand is_one = diagonal_numbers(call).then(equal, {call.builder().size(call.integer("k", 0))});
    return is_one.cast(type ? element_type(*type) : call.input(0).element());
}

Results lower_triangle(Call& call) {
    const Operand input = call.input(0);
    const Operand diagonal = call.optional_input(1) ? call.input(1) : call.builder().size(0);
    const Operand is_kept =
        diagonal_numbers(call).then(call.flag("upper", true) ? greater_equal : less_equal, {diagonal});
    return is_kept.then(select, {input, input.scalar(0)});
}

/// A 64-bit hash of each element's position, by the mixing function of SplitMix64.
Operand random_bits(Call& call, const Shape& shape) {
    Builder& builder = call.builder();
    const auto word = [&](std::uint64_t value) {
        const auto bytes = std::as_bytes(std::span(&value, 1));
        return builder.add(Constant{Tensor({ElementType::u64, {}}, std::vector(bytes.begin(), bytes.end()))});
    };
    // Nodes with no seed differ from each other.
    const auto seed =
        std::bit_cast<std::uint32_t>(call.number("seed", static_cast<float>(builder.steps().size())));
    const Operand position =
        builder.add(Range{1, element_count(shape)}).reshape(shape).cast(ElementType::u64);
    Operand bits = (position + word(std::uint64_t{seed} << 32)) * word(0x9e3779b97f4a7c15);
    bits = bits.then(bitwise_xor, {bits.then(shift_right, {word(30)})}) * word(0xbf58476d1ce4e5b9);
    bits = bits.then(bitwise_xor, {bits.then(shift_right, {word(27)})}) * word(0x94d049bb133111eb);
    return bits.then(bitwise_xor, {bits.then(shift_right, {word(31)})});
}

/// A number strictly between 0 and 1, from the 23 bits above `lowest`.
Operand fraction_of(const Operand& bits, int lowest) {
    constexpr int steps = 1 << 23;
    const Operand field =
        bits.then(shift_right, {bits.scalar(lowest)}).then(bitwise_and, {bits.scalar(steps - 1)});
    return (field.cast(ElementType::f32) + 0.5) / steps;
}

Operand uniform(Call& call, const Operand& bits) {
    const double low = call.number("low", 0);
    return fraction_of(bits, 0) * (call.number("high", 1) - low) + low;
}

/// By the Box-Muller transform.
Operand normal(Call& call, const Operand& bits) {
    const Operand radius = (fraction_of(bits, 0).then(log) * -2).then(sqrt);
    return radius * (fraction_of(bits, 32) * (2 * std::numbers::pi)).then(cos) * call.number("scale", 1) +
           call.number("mean", 0);
}

template <Operand (*Distribution)(Call&, const Operand&)>
Results lower_random(Call& call) {
    const auto like = call.optional_input(0);
    const Integers sizes = like ? Integers() : call.get<Integers>("shape");
    const Operand values =
        Distribution(call, random_bits(call, like ? like->shape() : Shape(sizes.begin(), sizes.end())));
    const auto type = call.find<std::int64_t>("dtype");
    return values.cast(type || !like ? element_type(type.value_or(1)) : like->element());
}

}  // namespace

OperatorTable generator_operators() {
    return {
        {"Constant", lower_constant},
        {"ConstantOfShape", lower_constant_of_shape},
        {"EyeLike", lower_eye_like},
        {"RandomNormal", lower_random<normal>},
        {"RandomNormalLike", lower_random<normal>},
        {"RandomUniform", lower_random<uniform>},
        {"RandomUniformLike", lower_random<uniform>},
        {"Range", lower_range},
        {"Trilu", lower_triangle},
    };
}

}  // namespace clarion::onnx
