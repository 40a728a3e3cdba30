#include "formats/files.hpp"

#include <cerrno>
#include <fstream>
#include <random>

namespace clarion {
namespace {

std::error_code last_error() { return {errno, std::generic_category()}; }

}  // namespace

std::vector<std::byte> read_file(const std::filesystem::path& path) {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    std::vector<std::byte> bytes(error ? 0 : size);
    if (!error &&
        !std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
        error = last_error();
    if (error) fail(ErrorCode::invalid_file, "{}: cannot read it: {}", path.string(), error.message());
    return bytes;
}

void write_file(const std::filesystem::path& path, std::initializer_list<std::span<const std::byte>> parts) {
    const std::filesystem::path draft = fmt::format("{}.{:08x}.part", path.string(), std::random_device()());
    std::ofstream stream(draft, std::ios::binary);
    for (const auto part : parts) stream.write(reinterpret_cast<const char*>(part.data()), std::ssize(part));
    stream.close();
    std::error_code error;
    if (stream)
        std::filesystem::rename(draft, path, error);
    else
        error = last_error();
    if (!error) return;
    const std::string cause = error.message();
    std::filesystem::remove(draft, error);
    fail(ErrorCode::invalid_file, "{}: cannot write it: {}", path.string(), cause);
}

}  // namespace clarion
