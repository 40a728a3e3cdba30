#include "bench/axes.hpp"

#include "core/enum_names.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "formats/text.hpp"

#include <cmath>

namespace clarion::bench {
namespace {

using Values = std::vector<AxisValue>;

/// More states than this would take days, so they come from a typing error.
constexpr std::size_t most_states = 100'000;

std::optional<ElementType> parse_type(std::string_view text) {
    for (std::size_t index = 0; index < enum_names<ElementType>.size(); ++index)
        if (to_string(static_cast<ElementType>(index)) == text) return static_cast<ElementType>(index);
    return {};
}

std::optional<double> parse_finite(std::string_view text) {
    const auto number = parse_number<double>(text);
    return number && std::isfinite(*number) ? number : std::nullopt;
}

template <typename Parse>
std::optional<Values> parse_all(const std::vector<std::string>& words, Parse parse) {
    if (!std::ranges::all_of(words, [&](const std::string& word) { return parse(word).has_value(); }))
        return {};
    return map(words, [&](const std::string& word) { return AxisValue(*parse(word)); });
}

/// The values, as the narrowest kind that holds them all.
Values parse_list(const std::vector<std::string>& words) {
    require(!contains(words, ""), "a value is missing");
    if (auto integers = parse_all(words, parse_number<std::int64_t>)) return *integers;
    if (auto numbers = parse_all(words, parse_finite)) return *numbers;
    if (auto types = parse_all(words, parse_type)) return *types;
    return {words.begin(), words.end()};
}

template <typename Number>
Values expand_range(const Values& bounds) {
    const auto at = [&](std::size_t index) {
        return static_cast<long double>(std::get<Number>(bounds[index]));
    };
    const long double step = bounds.size() == 3 ? at(2) : 1;
    require(step > 0 && at(0) <= at(1), "a range must rise");
    const long double steps = std::floor((at(1) - at(0)) / step + 1e-9);  // 0:0.3:0.1 includes its end.
    require(steps < most_states, "it has more than {} values", most_states);
    Values values;
    for (int index = 0; index <= steps; ++index)
        values.emplace_back(static_cast<Number>(at(0) + index * step));
    return values;
}

Values parse_values(std::string_view text) {
    if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
    const auto words = [&](char separator) {
        return map(split(text, separator), [](const std::string& word) {
            const std::size_t first = word.find_first_not_of(' ');
            return first == std::string::npos ? ""
                                              : word.substr(first, word.find_last_not_of(' ') + 1 - first);
        });
    };
    if (!contains(text, ':')) return parse_list(words(','));
    const Values bounds = parse_list(words(':'));
    const bool are_integers = std::holds_alternative<std::int64_t>(bounds[0]);
    require(bounds.size() <= 3 && (are_integers || std::holds_alternative<double>(bounds[0])),
            "a range is like 1:10 or 0:1:0.25");
    return are_integers ? expand_range<std::int64_t>(bounds) : expand_range<double>(bounds);
}

AxisValue power_of_two(const AxisValue& value) {
    const auto* const exponent = std::get_if<std::int64_t>(&value);
    require(exponent && *exponent >= 0 && *exponent <= 62, "an exponent is an integer from 0 to 62");
    return std::int64_t{1} << *exponent;
}

template <typename Kind>
Kind value_or(const State& state, std::string_view name, Kind fallback, std::string_view kind) {
    const AxisValue* const value = state.find(name);
    if (value == nullptr) return fallback;
    require(std::holds_alternative<Kind>(*value), "the axis '{}' takes {}, not '{}'", name, kind,
            text_of(*value));
    return std::get<Kind>(*value);
}

}  // namespace

std::string text_of(const AxisValue& value) {
    return std::visit(Overloaded{[](double number) { return fmt::format("{:.12g}", number); },
                                 [](const auto& other) { return fmt::format("{}", other); }},
                      value);
}

Axis parse_axis(std::string_view text) try {
    const std::size_t sign = text.find('=');
    std::string_view name = text.substr(0, sign);
    constexpr std::string_view exponents = "[pow2]";
    const bool has_exponents = name.ends_with(exponents);
    if (has_exponents) name.remove_suffix(exponents.size());
    require(sign != std::string_view::npos && !name.empty() && !contains(name, '['),
            "it is not like NAME=1,2,3 or NAME[pow2]=4:10");
    const Values values = parse_values(text.substr(sign + 1));
    return {std::string(name), has_exponents ? map(values, power_of_two) : values};
} catch (const Error& error) {
    fail(error.code(), "the axis '{}': {}", text, error.what());
}

void set_axis(std::vector<Axis>& axes, const Axis& axis) {
    const auto same = std::ranges::find(axes, axis.name, &Axis::name);
    (same == axes.end() ? axes.emplace_back() : *same) = axis;
}

const AxisValue* State::find(std::string_view name) const {
    for (const auto& [axis, value] : values)
        if (axis == name) return &value;
    return nullptr;
}

std::string State::label() const {
    return join(map(values, [](const auto& entry) { return entry.first + '=' + text_of(entry.second); }),
                " ");
}

std::int64_t State::integer(std::string_view name, std::int64_t fallback) const {
    return value_or(*this, name, fallback, "integers");
}

double State::number(std::string_view name, double fallback) const {
    if (const auto* const whole = std::get_if<std::int64_t>(find(name))) return static_cast<double>(*whole);
    return value_or(*this, name, fallback, "numbers");
}

ElementType State::type(std::string_view name, ElementType fallback) const {
    return value_or(*this, name, fallback, "element types such as f32 and f16");
}

std::string State::text(std::string_view name, const std::string& fallback) const {
    const AxisValue* const value = find(name);
    return value == nullptr ? fallback : text_of(*value);
}

std::vector<State> product(const std::vector<Axis>& axes) {
    std::vector<State> states(1);
    for (const Axis& axis : axes) {
        require(states.size() * axis.values.size() <= most_states, "the axes give more than {} states",
                most_states);
        std::vector<State> extended;
        for (const AxisValue& value : axis.values) {
            for (const State& state : states)
                extended.emplace_back(state).values.emplace_back(axis.name, value);
        }
        states = std::move(extended);
    }
    return states;
}

}  // namespace clarion::bench
