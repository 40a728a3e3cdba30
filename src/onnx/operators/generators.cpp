// Operators that make a tensor from its description.

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "onnx/operators.hpp"

#include <cmath>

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

Results lower_range(Call& call) {
    const ElementType element = call.input(0).element();
    if (is_float(element)) {
        const float count = std::ceil((only(call.floats(1)) - only(call.floats(0))) / only(call.floats(2)));
        require(std::abs(count) < 0x1p63F, "the range has {} elements", count);
        const Range steps{.count = std::max<std::int64_t>(std::llround(count), 0)};
        return call.builder().add(steps).cast(element) * call.input(2) + call.input(0);
    }
    const Dimension start = only(call.sizes(0));
    const std::int64_t step = only(call.integers(2));
    require(step != 0, "the step is zero");
    const Dimension count = floor_divide(only(call.sizes(1)) - start - (step > 0 ? 1 : -1), step) + 1;
    return call.builder().add(Range{start, max(count, 0), step}).cast(element);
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

}  // namespace

OperatorTable generator_operators() {
    return {
        {"Constant", lower_constant}, {"ConstantOfShape", lower_constant_of_shape},
        {"EyeLike", lower_eye_like},  {"Range", lower_range},
        {"Trilu", lower_triangle},
    };
}

}  // namespace clarion::onnx
