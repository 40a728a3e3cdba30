#pragma once

// The names of enumerators as the source spells them, so that no table can fall behind an enum.

#include <array>
#include <string_view>
#include <utility>

namespace clarion {

/// Empty if no enumerator has the value: the compiler then prints a cast.
template <auto Value>
constexpr std::string_view spelling_of() {
    const std::string_view signature = __PRETTY_FUNCTION__;
    const std::size_t begin = signature.find("Value = ");
    const std::string_view text = signature.substr(begin, signature.find_first_of(";]", begin) - begin);
    return text.find('(') != std::string_view::npos ? std::string_view() : text.substr(text.rfind(':') + 1);
}

template <typename Enum, std::size_t Count = 0>
constexpr std::size_t enumerator_count() {
    if constexpr (spelling_of<static_cast<Enum>(Count)>().empty())
        return Count;
    else
        return enumerator_count<Enum, Count + 1>();
}

/// For a scoped enum whose values count up from 0.
template <typename Enum>
constexpr auto enum_names = []<std::size_t... Values>(std::index_sequence<Values...>) {
    return std::array{spelling_of<static_cast<Enum>(Values)>()...};
}(std::make_index_sequence<enumerator_count<Enum>()>());

template <typename Enum>
std::string_view enum_name(Enum value) {
    return enum_names<Enum>.at(static_cast<std::size_t>(value));
}

}  // namespace clarion
