#include "core/shape_values.hpp"

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/shape.hpp"
#include "core/utility.hpp"

#include <cmath>

namespace clarion {
namespace {

using Item = ShapeValue::Item;
using Outcome = std::optional<Item>;

Dimension is_equal(const Dimension& left, const Dimension& right) {
    return 1 - is_less(left, right) - is_less(right, left);
}

Outcome divide_toward_zero(const Dimension& dividend, const Dimension& divisor) {
    if (divisor.is_non_negative())
        return floor_divide(max(dividend, 0), divisor) - floor_divide(max(0 - dividend, 0), divisor);
    if (divisor.is_constant()) return divide_toward_zero(0 - dividend, 0 - divisor);
    return {};
}

Outcome compute(Function function, const std::vector<Dimension>& operands) {
    const Dimension& first = operands.front();
    const Dimension& last = operands.back();
    switch (function) {
        case Function::identity: return first;
        case Function::sign: return is_less(0, first) - is_less(first, 0);
        case Function::negate: return 0 - first;
        case Function::abs: return max(first, 0 - first);
        case Function::relu: return max(first, 0);
        case Function::add: return first + last;
        case Function::subtract: return first - last;
        case Function::multiply:
        case Function::logical_and: return first * last;
        case Function::divide: return divide_toward_zero(first, last);
        case Function::power: return last == 2 ? Outcome(first * first) : std::nullopt;
        case Function::minimum: return min(first, last);
        case Function::maximum:
        case Function::logical_or: return max(first, last);
        case Function::clamp: return min(max(first, operands[1]), last);
        case Function::equal: return is_equal(first, last);
        case Function::less: return is_less(first, last);
        case Function::less_equal: return 1 - is_less(last, first);
        case Function::greater: return is_less(last, first);
        case Function::greater_equal: return 1 - is_less(first, last);
        case Function::logical_not: return 1 - first;
        case Function::logical_xor: return 1 - is_equal(first, last);
        case Function::select: return first * operands[1] + (1 - first) * last;
        default: return {};
    }
}

/// Only the powers that a simpler function gives too, such as the side of a square of tokens.
Outcome raised(float base, float exponent) {
    if (exponent == 2) return base * base;
    return exponent == 0.5F && base > 0 ? Outcome(std::sqrt(base)) : std::nullopt;
}

/// Only functions whose results IEEE 754 fixes, so that host and device agree.
Outcome compute(Function function, const std::vector<float>& operands) {
    const float first = operands.front();
    const float last = operands.back();
    const auto truth = [](bool holds) { return Dimension(holds ? 1 : 0); };
    switch (function) {
        case Function::negate: return -first;
        case Function::abs: return std::abs(first);
        case Function::relu: return first < 0 ? 0 : first;
        case Function::round: return std::nearbyint(first);
        case Function::floor: return std::floor(first);
        case Function::ceil: return std::ceil(first);
        case Function::sqrt: return std::sqrt(first);
        case Function::reciprocal: return 1 / first;
        case Function::add: return first + last;
        case Function::subtract: return first - last;
        case Function::multiply: return first * last;
        case Function::divide: return first / last;
        case Function::power: return raised(first, last);
        case Function::minimum: return first < last || std::isnan(first) ? first : last;
        case Function::maximum: return first > last || std::isnan(first) ? first : last;
        case Function::equal: return truth(first == last);
        case Function::less: return truth(first < last);
        case Function::less_equal: return truth(first <= last);
        case Function::greater: return truth(first > last);
        case Function::greater_equal: return truth(first >= last);
        default: return {};
    }
}

Outcome cast(const Item& item, ElementType element) {
    if (const auto* const number = std::get_if<float>(&item)) {
        if (is_float(element)) return item;
        if (element == ElementType::boolean) return Dimension(*number != 0 ? 1 : 0);
        return std::abs(*number) < 0x1p63F ? Outcome(Dimension(static_cast<std::int64_t>(*number)))
                                           : std::nullopt;
    }
    const auto& size = std::get<Dimension>(item);
    if (element == ElementType::boolean) return 1 - is_equal(size, 0);
    if (!is_float(element)) return item;
    return size.is_constant() ? Outcome(static_cast<float>(size.value())) : std::nullopt;
}

/// The item at these coordinates, of which the value may broadcast any and lack leading ones.
const Item& at(const ShapeValue& value, std::span<const std::int64_t> coordinates) {
    const Shape& shape = value.type.shape;
    coordinates = coordinates.last(shape.size());
    std::int64_t index = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        index = index * shape[axis].value() + (shape[axis] == 1 ? 0 : coordinates[axis]);
    return value.items[index];
}

Integers coordinates_of(std::int64_t index, const Shape& shape) {
    Integers coordinates(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0; index /= shape[axis].value())
        coordinates[axis] = index % shape[axis].value();
    return coordinates;
}

/// One call operator for each primitive, which gives one item of its result.
struct ItemRules {
    const std::vector<ShapeValue>& inputs;
    std::int64_t index;
    Integers coordinates;

    Outcome operator()(const auto& /*primitive*/) { return {}; }
    Outcome operator()(const Reshape& /*reshape*/) { return inputs[0].items[index]; }
    Outcome operator()(const Broadcast& /*broadcast*/) { return at(inputs[0], coordinates); }
    Outcome operator()(const Reorder& reorder) { return cast(inputs[0].items[index], reorder.element); }
    Outcome operator()(const Range& range) { return range.start + Dimension(index) * range.step; }

    Outcome operator()(const Pointwise& pointwise) {
        if (all_hold<Dimension>()) return compute(pointwise.function, operands<Dimension>());
        if (all_hold<float>()) return compute(pointwise.function, operands<float>());
        if (pointwise.function != Function::select) return {};
        const auto& condition = std::get<Dimension>(at(inputs[0], coordinates));
        return condition.is_constant() ? Outcome(at(inputs[condition != 0 ? 1 : 2], coordinates))
                                       : std::nullopt;
    }

    /// Not the sums and products of floats, whose rounding depends on their order.
    Outcome operator()(const Reduce& reduce) {
        const ShapeValue& input = inputs[0];
        const bool is_extremum = reduce.reduction == Reduction::max || reduce.reduction == Reduction::min;
        if (reduce.reduction == Reduction::mean || (is_float(input.type.element) && !is_extremum)) return {};
        const Function function =
            is_extremum ? (reduce.reduction == Reduction::max ? Function::maximum : Function::minimum)
                        : (reduce.reduction == Reduction::sum ? Function::add : Function::multiply);
        const Integers kept = other_axes(reduce.axes, input.type.shape.size());
        const Integers place = reduce.keep_axes ? pick(coordinates, kept) : coordinates;
        Outcome total;
        for (std::size_t source = 0; source < input.items.size(); ++source) {
            if (pick(coordinates_of(source, input.type.shape), kept) != place) continue;
            const auto combine = [&]<typename Kind>(const Kind& item) {
                return total ? compute(function, std::vector{std::get<Kind>(*total), item}) : Outcome(item);
            };
            total = std::visit(combine, input.items[source]);
        }
        return total;
    }

    Outcome operator()(const Permute& permute) {
        return at(inputs[0], pick(coordinates, inverse_permutation(permute.order)));
    }

    Outcome operator()(const Slice& slice) {
        if (!slice.start.is_constant()) return {};
        coordinates[slice.axis] = slice.start.value() + coordinates[slice.axis] * slice.step;
        return at(inputs[0], coordinates);
    }

    Outcome operator()(const Concat& concat) {
        auto input = inputs.begin();
        for (; coordinates[concat.axis] >= input->type.shape[concat.axis].value(); ++input)
            coordinates[concat.axis] -= input->type.shape[concat.axis].value();
        return at(*input, coordinates);
    }

    Outcome operator()(const Gather& gather) {
        const auto first = coordinates.begin() + gather.axis;
        const auto last = first + std::ssize(inputs[1].type.shape);
        const auto& chosen = std::get<Dimension>(at(inputs[1], {first, last}));
        const std::int64_t size = inputs[0].type.shape[gather.axis].value();
        if (!chosen.is_constant() || chosen.value() < -size || chosen.value() >= size) return {};
        coordinates.insert(coordinates.erase(first, last), (chosen.value() + size) % size);
        return at(inputs[0], coordinates);
    }

    template <typename Kind>
    bool all_hold() const {
        return std::ranges::all_of(inputs, [&](const ShapeValue& input) {
            return std::holds_alternative<Kind>(at(input, coordinates));
        });
    }

    template <typename Kind>
    std::vector<Kind> operands() const {
        return map(inputs, [&](const ShapeValue& input) { return std::get<Kind>(at(input, coordinates)); });
    }
};

/// Sizes are taken to fit i32, which some exporters compute them in, but nothing narrower or unsigned.
bool can_be_symbolic(ElementType element) {
    return element == ElementType::i64 || element == ElementType::i32 || element == ElementType::boolean;
}

}  // namespace

ShapeValue ShapeValue::of(const Tensor& tensor) {
    if (is_real(tensor.type().element))
        return {tensor.type(), map(tensor.to_floats(), [](float value) { return Item(value); })};
    return {tensor.type(),
            map(tensor.to_integers(), [](std::int64_t value) { return Item(Dimension(value)); })};
}

std::optional<Tensor> ShapeValue::to_tensor() const {
    if (is_float(type.element)) {
        const auto values = map(items, [](const Item& item) { return std::get<float>(item); });
        return Tensor(type.shape, values).convert(type.element);
    }
    const Shape sizes = map(items, [](const Item& item) { return std::get<Dimension>(item); });
    if (!is_constant(sizes)) return {};
    const Integers values = map(sizes, [](const Dimension& size) { return size.value(); });
    return Tensor::of_integers(type.shape, values).convert(type.element);
}

bool is_short(const TensorType& type) {
    const std::int64_t limit = is_float(type.element) ? max_rank : max_rank * max_rank;
    return type.element != ElementType::u64 && type.element != ElementType::f64 && is_constant(type.shape) &&
           element_count(type.shape).value() <= limit;
}

std::optional<ShapeValue> evaluate(const Primitive& primitive, const std::vector<ShapeValue>& inputs,
                                   const TensorType& result) {
    ShapeValue value{.type = result};
    try {
        for (std::int64_t index = 0; index < element_count(result.shape).value(); ++index) {
            Outcome item =
                std::visit(ItemRules{inputs, index, coordinates_of(index, result.shape)}, primitive);
            if (!item) return {};
            value.items.push_back(std::move(*item));
        }
        if (!value.to_tensor() && !can_be_symbolic(result.element)) return {};
    } catch (const Error&) {
        return {};  // An overflow or a division by zero, which are no errors on the device.
    }
    return value;
}

Dimension is_less(const Dimension& left, const Dimension& right) {
    if (left.is_constant() && right.is_constant()) return left.value() < right.value() ? 1 : 0;
    return min(max(right - left, 0), 1);
}

}  // namespace clarion
