#pragma once

#include "core/errors.hpp"

#include <filesystem>
#include <initializer_list>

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

std::vector<std::byte> read_file(const std::filesystem::path& path);

/// Writes the parts one after the other. A reader sees the old file or the whole new one, never a part.
void write_file(const std::filesystem::path& path, std::initializer_list<std::span<const std::byte>> parts);

}  // namespace clarion
