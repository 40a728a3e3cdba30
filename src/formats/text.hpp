#pragma once

#include <charconv>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace clarion {

/// A UTF-8 file without its byte-order mark.
std::string read_text(const std::filesystem::path& path);
/// Replaces the file atomically.
void write_text(const std::filesystem::path& path, std::string_view text);
/// Makes a folder and its parents, unless they exist.
void make_folder(const std::filesystem::path& folder);

/// The parts between separators, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);

/// Empty unless the whole text is one number. The locale has no say.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size()) return {};
    return number;
}

}  // namespace clarion
