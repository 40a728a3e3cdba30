#pragma once

#include "core/errors.hpp"

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <iosfwd>

namespace clarion {

/// Calls `action`, and reports any error of it as a fault of the file.
template <typename Action>
decltype(auto) in_file(const std::filesystem::path& path, Action&& action) {
    try {
        return std::forward<Action>(action)();
    } catch (const Error& error) {
        fail(ErrorCode::invalid_file, "{}: {}", path.string(), error.what());
    }
}

std::uintmax_t size_of_file(const std::filesystem::path& path);
std::vector<std::byte> read_file(const std::filesystem::path& path);

/// A reader sees the old file or the whole new one, never a part.
void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);
/// The same for parts that follow one another.
void write_file(const std::filesystem::path& path, std::initializer_list<std::span<const std::byte>> parts);

}  // namespace clarion
