#include "formats/text.hpp"

#include "core/files.hpp"

namespace clarion {

std::string read_text(const std::filesystem::path& path) {
    const std::vector<std::byte> bytes = read_file(path);
    std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
    if (text.find('\0') != std::string_view::npos)
        fail(ErrorCode::invalid_file, "{}: it is not UTF-8 text", path.string());
    return std::string(text);
}

void write_text(const std::filesystem::path& path, std::string_view text) {
    write_file(path, {std::as_bytes(std::span(text))});
}

void make_folder(const std::filesystem::path& folder) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error)
        fail(ErrorCode::invalid_file, "{}: cannot make the folder: {}", folder.string(), error.message());
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts(1);
    for (const char letter : text) {
        if (letter == separator)
            parts.emplace_back();
        else
            parts.back() += letter;
    }
    return parts;
}

}  // namespace clarion
