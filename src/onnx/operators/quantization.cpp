// Quantised operators. Those that are spelt here in floats become integer kernels in `fold_quantization`.

#include "core/element_type.hpp"
#include "onnx/operators.hpp"
#include "onnx/windows.hpp"

#include <algorithm>

namespace clarion::onnx {
namespace {

using enum Function;

constexpr ElementType real = ElementType::f32;

/// A scale or zero point, shaped to broadcast against the data: one value, or one for each slice or block
/// along an axis.
Operand spread(Call& call, const Operand& parameter, const Operand& data) {
    const std::int64_t axis = call.integer("axis", 1);
    const std::int64_t block = call.integer("block_size", 0);
    if (block <= 0) return along_axis(parameter, axis, data.rank());
    const Operand places = call.builder().add(Range{.count = data.shape()[resolve_axis(axis, data.rank())]});
    return parameter.then(Gather{axis}, {places / static_cast<double>(block)});
}

bool is_known_zero(const Operand& tensor) {
    const std::optional<ShapeValue> known = tensor.known();
    return known && std::ranges::all_of(known->items, [](const ShapeValue::Item& item) {
               return item == ShapeValue::Item(Dimension(0));
           });
}

/// Rounds a number of steps to the nearest value of the zero point's type.
Operand to_levels(const Operand& steps, const Operand& zero_point) {
    const ElementType element = zero_point.element();
    if (!is_integer(element) || size_of(element) > 2) refuse("quantising to {} is not supported", element);
    return saturate(steps.then(round) + zero_point.cast(real), element);
}

Results lower_quantize(Call& call) {
    call.disregard({"saturate", "precision"});  // They concern float8, and a division that is always in f32.
    const Operand data = call.input(0).cast(real);
    const Operand scale = spread(call, call.input(1), data).cast(real);
    const std::int64_t type = call.integer("output_dtype", 0);
    const auto zero_point = call.optional_input(2);
    return to_levels(data / scale,
                     zero_point ? spread(call, *zero_point, data)
                                : data.scalar(0).cast(type == 0 ? ElementType::u8 : element_type(type)));
}

/// `align` shapes the scale and the zero point to broadcast against the levels.
Operand to_values(const Operand& levels, const Operand& scale, const std::optional<Operand>& zero_point,
                  const auto& align) {
    Operand steps = levels.cast(real);
    if (zero_point && !is_known_zero(*zero_point)) steps = steps - align(*zero_point).cast(real);
    return steps * align(scale).cast(real);
}

Results lower_dequantize(Call& call) {
    const std::int64_t type = call.integer("output_dtype", 0);
    const auto align = [&](const Operand& parameter) { return spread(call, parameter, call.input(0)); };
    return to_values(call.input(0), call.input(1), call.optional_input(2), align)
        .cast(type == 0 ? call.input(1).element() : element_type(type));
}

Results lower_dynamic_quantize(Call& call) {
    const Operand data = call.input(0);
    const auto bound = [&](Reduction reduction, Function function) {
        return data.then(Reduce{reduction, axis_range(0, data.rank()), false})
            .then(function, {data.scalar(0)});
    };
    const Operand lowest = bound(Reduction::min, minimum);
    const Operand range = bound(Reduction::max, maximum) - lowest;
    const Operand scale = range.then(equal, {data.scalar(0)}).then(select, {data.scalar(1), range / 255});
    const Operand zero_point = to_levels(-lowest / scale, data.scalar(0).cast(ElementType::u8));
    return {to_levels(data / scale, zero_point), scale, zero_point};
}

/// Subtracts a zero point that is one value, or one for each slice along `axis`.
Operand centered(const Operand& levels, const std::optional<Operand>& zero_point, std::int64_t axis) {
    if (!zero_point) return levels;
    const Operand aligned =
        zero_point->rank() > 1 ? *zero_point : along_axis(*zero_point, axis, levels.rank());
    return levels.cast(ElementType::i16) - aligned.cast(ElementType::i16);
}

/// The zero points are taken off after the product, so that its factors stay bytes.
Operand integer_product(const Operand& left, const std::optional<Operand>& left_zero_point,
                        const Operand& right, const std::optional<Operand>& right_zero_point) {
    constexpr ElementType sums = ElementType::i32;
    if (left_zero_point && std::min(left.rank(), right.rank()) == 1)
        return integer_product(centered(left, left_zero_point, -2), {}, right, right_zero_point);
    const Dimension depth = left.shape().back();
    const auto ones = [&](const Shape& shape) { return right.scalar(1).then(Broadcast{shape}); };
    const auto by_row = [&] {
        return (left_zero_point->rank() > 1 ? *left_zero_point : along_axis(*left_zero_point, 0, 2))
            .cast(sums);
    };

    Operand product = matrix_product(left, right, sums);
    if (left_zero_point) product = product - by_row() * matrix_product(ones({1, depth}), right, sums);
    if (!right_zero_point || is_known_zero(*right_zero_point)) return product;
    Operand row_sums = matrix_product(left, ones(right.rank() > 1 ? Shape{depth, 1} : Shape{depth}), sums);
    if (left_zero_point) row_sums = row_sums - by_row() * left.builder().size(depth).cast(sums);
    return product - row_sums * right_zero_point->cast(sums);
}

Results lower_integer_matmul(Call& call) {
    return integer_product(call.input(0), call.optional_input(2), call.input(1), call.optional_input(3));
}

Results lower_quantized_matmul(Call& call) {
    const Operand product = integer_product(call.input(0), call.input(2), call.input(3), call.input(5));
    const auto by_row = [&](std::size_t index) {
        const Operand parameter = call.input(index);
        return parameter.rank() > 1 ? parameter : along_axis(parameter, 0, 2);
    };
    const Operand scale = by_row(1).cast(real) * call.input(4).cast(real) / by_row(6).cast(real);
    return to_levels(product.cast(real) * scale, by_row(7));
}

/// As with matrices, the zero points are taken off afterwards. The padding has none.
Results lower_integer_convolution(Call& call) {
    const Operand image = call.input(0);
    const Operand weights = call.input(1);
    const Convolution convolution = convolution_of(call, image, weights);
    const auto centered_sums = [&](const Operand& filters) {
        const Operand sums = image.then(convolution, {filters});
        const auto zero_point = call.optional_input(2);
        if (!zero_point || is_known_zero(*zero_point)) return sums;
        const Operand ones = image.scalar(1).then(Broadcast{joined({1}, axes_of(image.shape(), 1))});
        return sums - zero_point->reshape({}).cast(ElementType::i32) * ones.then(convolution, {filters});
    };
    const Operand sums = centered_sums(weights);
    const auto zero_point = call.optional_input(3);
    if (!zero_point || is_known_zero(*zero_point)) return sums;
    // Among groups, each output has a window of its own.
    const Dimension outputs = convolution.groups == 1 ? 1 : weights.shape()[0];
    const Operand ones = weights.scalar(1).then(Broadcast{joined({outputs}, axes_of(weights.shape(), 1))});
    return sums - along_axis(*zero_point, 1, sums.rank()).cast(ElementType::i32) * centered_sums(ones);
}

Results lower_quantized_convolution(Call& call) {
    const auto values_at = [&](std::size_t index, std::int64_t axis) {
        const auto align = [&](const Operand& each) {
            return along_axis(each, axis, call.input(index).rank());
        };
        return to_values(call.input(index), call.input(index + 1), call.input(index + 2), align);
    };
    const Operand image = values_at(0, 1);
    std::vector others{values_at(3, 0)};
    if (const auto bias = call.optional_input(8))
        others.push_back(bias->cast(real) * (call.input(1) * call.input(4)));
    const Operand values = image.then(convolution_of(call, image, others[0]), others);
    return to_levels(values / call.input(6).reshape({}), call.input(7).reshape({}));
}

}  // namespace

OperatorTable quantization_operators() {
    return {
        {"ConvInteger", lower_integer_convolution},
        {"DequantizeLinear", lower_dequantize},
        {"DynamicQuantizeLinear", lower_dynamic_quantize},
        {"MatMulInteger", lower_integer_matmul},
        {"QLinearConv", lower_quantized_convolution},
        {"QLinearMatMul", lower_quantized_matmul},
        {"QuantizeLinear", lower_quantize},
    };
}

}  // namespace clarion::onnx
