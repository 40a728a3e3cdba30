#pragma once

#include <clarion/tensor.hpp>

#include <variant>

namespace clarion::bench {

using AxisValue = std::variant<std::int64_t, double, ElementType, std::string>;

std::string text_of(const AxisValue& value);

/// A parameter of a benchmark, with the values to try. They are all of one kind.
struct Axis {
    std::string name;
    std::vector<AxisValue> values;
};

/// Reads NAME=a,b,c or NAME=first:last:step, where the values may stand in brackets and the step defaults
/// to 1. After NAME[pow2] they are exponents of two.
Axis parse_axis(std::string_view text);

/// Replaces the axis of the same name, or appends this one.
void set_axis(std::vector<Axis>& axes, const Axis& axis);

/// One value of each axis.
struct State {
    std::vector<std::pair<std::string, AxisValue>> values;

    const AxisValue* find(std::string_view name) const;
    /// For example "dt=f16 batch=8".
    std::string label() const;

    /// The value of an axis, or `fallback` if there is no such axis. They throw if it is of another kind.
    std::int64_t integer(std::string_view name, std::int64_t fallback) const;
    double number(std::string_view name, double fallback) const;
    ElementType type(std::string_view name, ElementType fallback) const;
    std::string text(std::string_view name, const std::string& fallback) const;
};

/// Every combination, with the first axis changing fastest. No axes give one empty state.
std::vector<State> product(const std::vector<Axis>& axes);

}  // namespace clarion::bench
