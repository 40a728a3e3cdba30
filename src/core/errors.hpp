#pragma once

#include <clarion/error.hpp>
#include <clarion/tensor.hpp>

#include <fmt/core.h>

namespace clarion {

template <typename... Arguments>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    throw Error(code, fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Throws `ErrorCode::invalid_argument` unless the condition holds.
template <typename... Arguments>
void require(bool condition, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    if (!condition) fail(ErrorCode::invalid_argument, format, std::forward<Arguments>(arguments)...);
}

/// Calls `action`, and attributes to `node` any error that names no node yet.
template <typename Action>
decltype(auto) at_node(const std::string& node, Action&& action) {
    try {
        return std::forward<Action>(action)();
    } catch (const Error& error) {
        if (!error.node().empty()) throw;
        throw Error(error.code(), error.what(), node, error.log());
    }
}

/// Lets fmt print whatever has a `to_string`.
template <typename T>
struct ToStringFormatter : fmt::formatter<fmt::string_view> {
    auto format(const T& value, fmt::format_context& context) const {
        if constexpr (std::is_same_v<T, Dimension>)
            return fmt::format_to(context.out(), "{}", value.to_string());
        else
            return fmt::format_to(context.out(), "{}", clarion::to_string(value));
    }
};

}  // namespace clarion

template <>
struct fmt::formatter<clarion::Dimension> : clarion::ToStringFormatter<clarion::Dimension> {};
template <>
struct fmt::formatter<clarion::Shape> : clarion::ToStringFormatter<clarion::Shape> {};
template <>
struct fmt::formatter<clarion::ElementType> : clarion::ToStringFormatter<clarion::ElementType> {};
template <>
struct fmt::formatter<clarion::TensorType> : clarion::ToStringFormatter<clarion::TensorType> {};
