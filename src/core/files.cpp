#include "core/files.hpp"

#include <cerrno>
#include <fstream>
#include <random>

namespace clarion {
namespace {

std::error_code last_error() { return {errno, std::generic_category()}; }

[[noreturn]] void cannot(std::string_view verb, const std::filesystem::path& path, std::error_code error) {
    fail(ErrorCode::invalid_file, "{}: cannot {} it: {}", path.string(), verb, error.message());
}

/// A file beside its destination, which vanishes unless it has been renamed.
struct Draft {
    std::filesystem::path path;

    ~Draft() {
        std::error_code ignored;
        std::filesystem::remove(path, ignored);
    }
};

}  // namespace

std::uintmax_t size_of_file(const std::filesystem::path& path) {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    if (error) cannot("read", path, error);
    return size;
}

std::vector<std::byte> read_file(const std::filesystem::path& path) {
    std::vector<std::byte> bytes(size_of_file(path));
    if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
        cannot("read", path, last_error());
    return bytes;
}

void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write) {
    const Draft draft{fmt::format("{}.{:08x}.part", path.string(), std::random_device()())};
    std::ofstream stream(draft.path, std::ios::binary);
    if (stream) write(stream);
    if (stream) stream.close();
    if (!stream) cannot("write", path, last_error());
    std::error_code error;
    std::filesystem::rename(draft.path, path, error);
    if (error) cannot("write", path, error);
}

void write_file(const std::filesystem::path& path, std::initializer_list<std::span<const std::byte>> parts) {
    write_file(path, [&](std::ostream& stream) {
        for (const auto part : parts)
            stream.write(reinterpret_cast<const char*>(part.data()), std::ssize(part));
    });
}

}  // namespace clarion
