#pragma once

#include <clarion/primitives.hpp>

namespace clarion {

constexpr std::size_t max_rank = 8;

/// Values, or other expressions, for symbols.
using Bindings = std::map<std::string, Dimension>;

inline Dimension ceil_divide(const Dimension& dividend, const Dimension& divisor) {
    return floor_divide(dividend + divisor - 1, divisor);
}

/// True if that holds whatever the symbols are.
inline bool is_multiple(const Dimension& size, std::int64_t factor) {
    return floor_divide(size, factor) * factor == size;
}

bool is_constant(const Shape& shape);
Shape substitute(const Shape& shape, const Bindings& bindings);
Dimension byte_count(const TensorType& type);

/// The axes begin, begin + 1, ..., end - 1.
Integers axis_range(std::int64_t begin, std::int64_t end);
/// The axes below `rank` that `axes` lacks, in ascending order.
Integers other_axes(const Integers& axes, std::size_t rank);
/// Counts a negative axis from the end. Throws if it is out of range.
std::int64_t resolve_axis(std::int64_t axis, std::size_t rank);
Integers inverse_permutation(const Integers& order);

/// The items at `indices`, in that order.
template <typename Item>
std::vector<Item> pick(const std::vector<Item>& items, const Integers& indices) {
    std::vector<Item> picked;
    picked.reserve(indices.size());
    for (const std::int64_t index : indices) picked.push_back(items[index]);
    return picked;
}

/// A condition on symbols that compilation assumed. It is checked when shapes are bound.
struct Guard {
    /// The condition holds where this is at least zero.
    Dimension margin;
    std::string message;
};

/// Collects assumptions about sizes. One that is decided already is dropped, or throws at once.
class Guards {
public:
    void at_least(const Dimension& size, const Dimension& bound, const std::string& message);
    void equal(const Dimension& left, const Dimension& right, const std::string& message);
    /// NumPy's rule. Where symbols leave it open which size is 1, the result is an expression for both.
    Shape broadcast(const Shape& left, const Shape& right);

    std::vector<Guard> open;
};

}  // namespace clarion
