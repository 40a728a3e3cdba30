// Small codes, packed into words as a stream of bits.

#include "onnx/operators.hpp"

#include <bit>
#include <limits>

namespace clarion::onnx {
namespace {

using enum Function;

/// Each group of codes is one number, whose digits they are from the lowest on.
struct Groups {
    explicit Groups(Call& call) {
        const auto bits = call.find<std::int64_t>("bits");
        require(!bits || (*bits >= 1 && *bits <= 8), "bits is {}", bits.value_or(0));
        radix = bits ? 1 << *bits : call.get<std::int64_t>("radix");
        size = bits ? 1 : call.get<std::int64_t>("group_size");
        require(radix >= 2 && radix <= 256 && size > 0, "there are no groups of {} codes below {}", size,
                radix);
        std::int64_t limit = 1;
        for (std::int64_t digit = 0; digit < size; ++digit, limit *= radix)
            require(limit <= std::numeric_limits<std::int64_t>::max() / radix, "a group exceeds 63 bits");
        width = std::bit_width(static_cast<std::uint64_t>(limit - 1));
    }

    std::int64_t radix;
    std::int64_t size;
    /// In bits.
    std::int64_t width;
};

Operand powers(Builder& builder, std::int64_t radix, std::int64_t count) {
    Integers values{1};
    while (std::ssize(values) < count) values.push_back(values.back() * radix);
    return builder.add(Constant{Tensor::of_integers({count}, values)});
}

/// Replaces each number along the last axis by `count` digits.
Operand to_digits(const Operand& numbers, std::int64_t radix, std::int64_t count) {
    Builder& builder = numbers.builder();
    const Operand digits =
        (unsqueeze(numbers, -1) / powers(builder, radix, count)).then(remainder, {builder.size(radix)});
    return merge_axes(digits, digits.rank() - 2, digits.rank());
}

/// The inverse, for `length` numbers. Missing digits are zeros, and further ones are dropped.
Operand from_digits(const Operand& digits, std::int64_t radix, std::int64_t count, const Dimension& length) {
    const Operand rows = pad_or_crop(digits, -1, 0, length * count - digits.shape().back())
                             .reshape(joined(axes_of(digits.shape(), 0, digits.rank() - 1), {length, count}));
    return (rows * powers(digits.builder(), radix, count)).then(Reduce{Reduction::sum, {-1}, false});
}

/// Swaps the node's axis with the last.
Operand swap_axes(Call& call, const Operand& tensor) {
    Integers order = axis_range(0, tensor.rank());
    const std::int64_t axis = resolve_axis(call.integer("axis", -1), order.size());
    std::swap(order[axis], order.back());
    return tensor.then(Permute{order});
}

std::int64_t bits_of(ElementType word) {
    require(word == ElementType::u8 || word == ElementType::u32, "words cannot be {}", word);
    return word == ElementType::u8 ? 8 : 32;
}

Results lower_pack(Call& call) {
    const Groups groups(call);
    const ElementType word = element_type(call.integer("output_type", 2));
    const Operand codes = swap_axes(call, call.input(0)).cast(ElementType::i64);
    const Dimension count = ceil_divide(codes.shape().back(), groups.size);
    const Operand bits = to_digits(from_digits(codes, groups.radix, groups.size, count), 2, groups.width);
    const Operand words =
        from_digits(bits, 2, bits_of(word), ceil_divide(bits.shape().back(), bits_of(word)));
    return swap_axes(call, words.cast(word));
}

Results lower_unpack(Call& call) {
    const Groups groups(call);
    const Dimension count = only(call.sizes(1));
    const Operand words = swap_axes(call, call.input(0));
    const Operand bits = to_digits(words.cast(ElementType::i64), 2, bits_of(words.element()));
    const Operand numbers = from_digits(bits, 2, groups.width, ceil_divide(count, groups.size));
    return swap_axes(call,
                     to_digits(numbers, groups.radix, groups.size).slice(-1, 0, count).cast(ElementType::u8));
}

}  // namespace

OperatorTable packing_operators() {
    return {
        {"Pack", lower_pack},
        {"Unpack", lower_unpack},
    };
}

}  // namespace clarion::onnx
