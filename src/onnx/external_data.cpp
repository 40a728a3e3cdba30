#include "onnx/external_data.hpp"

#include "core/errors.hpp"
#include "core/mapped_file.hpp"
#include "core/shape.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>

namespace clarion::onnx {
namespace {

namespace fs = std::filesystem;

/// Exporters give the tensors of very large models a file each.
constexpr std::uint64_t smallest_mapped_single = 1 << 20;

std::uint64_t number(const std::map<std::string, std::string>& entries, const std::string& key,
                     std::uint64_t usual) {
    const auto found = entries.find(key);
    if (found == entries.end()) return usual;
    const std::string& text = found->second;
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    require(error == std::errc() && end == text.data() + text.size(), "the {} of its external data is '{}'",
            key, text);
    return value;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
    return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// Links are followed. Model caches make both files links into one store, so the folder that really holds
/// the model counts too.
fs::path locate(const fs::path& model, const std::string& location) {
    const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
    fs::path file = fs::weakly_canonical(folder / location);
    require(is_inside(file, folder) || is_inside(file, fs::canonical(model).parent_path()),
            "its external data '{}' lies outside the model's folder", location);
    return file;
}

}  // namespace

Tensor read_external_data(const fs::path& model, const std::map<std::string, std::string>& entries,
                          const TensorType& type) {
    const std::uint64_t size = byte_count(type).value();
    require(entries.contains("location"), "its external data has no location");
    const std::string& location = entries.at("location");
    const std::uint64_t offset = number(entries, "offset", 0);
    const std::uint64_t length = number(entries, "length", size);
    require(length == size, "it takes {} bytes, but its external data has {}", size, length);
    try {
        const fs::path file = locate(model, location);
        const std::uint64_t available = fs::file_size(file);
        require(offset <= available && size <= available - offset, "its external data '{}' is cut off",
                location);
        if (available >= smallest_mapped_file || (size == available && size >= smallest_mapped_single)) {
            const MappedFile mapped(file);
            require(mapped.bytes().size() == available, "its external data '{}' is being written", location);
            return mapped.tensor(type, mapped.bytes().subspan(offset, size));
        }
        std::vector<std::byte> bytes(size);
        std::ifstream stream(file, std::ios::binary);
        stream.seekg(static_cast<std::streamoff>(offset))
            .read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
        require(stream.good(), "cannot read its external data '{}'", location);
        return {type, std::move(bytes)};
    } catch (const fs::filesystem_error& error) {
        fail(ErrorCode::invalid_file, "cannot read its external data '{}': {}", location,
             error.code().message());
    }
}

}  // namespace clarion::onnx
