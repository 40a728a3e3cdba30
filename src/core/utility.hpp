#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace clarion {

/// One callable made of several, for `std::visit`.
template <typename... Cases>
struct Overloaded : Cases... {
    using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

constexpr std::int64_t ceil_divide(std::int64_t dividend, std::int64_t divisor) {
    return (dividend + divisor - 1) / divisor;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
    return ceil_divide(value, multiple) * multiple;
}

template <typename Items, typename Item>
bool contains(const Items& items, const Item& item) {
    return std::find(items.begin(), items.end(), item) != items.end();
}

/// The results of `function` for each item.
template <typename Items, typename Function>
auto map(const Items& items, Function function) {
    std::vector<std::decay_t<decltype(function(*items.begin()))>> results;
    results.reserve(items.size());
    for (const auto& item : items) results.push_back(function(item));
    return results;
}

template <typename Texts>
std::string join(const Texts& texts, std::string_view separator = ", ") {
    std::string joined;
    std::string_view lead;
    for (const auto& text : texts) {
        joined.append(lead).append(text);
        lead = separator;
    }
    return joined;
}

}  // namespace clarion
