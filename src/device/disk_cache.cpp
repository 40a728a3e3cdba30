// An entry is its content and then a checksum. Its time of modification is that of its last use.

#include "device/disk_cache.hpp"

#include "core/checksum.hpp"
#include "core/files.hpp"

#include <algorithm>

namespace clarion {
namespace {

namespace fs = std::filesystem;

/// The folder may hold other files too, which are never removed.
constexpr std::string_view extension = ".clarion-kernels";

/// With the key in it, an entry under another's name is as good as damaged.
std::uint64_t seal(const std::string& key, std::span<const std::byte> content) {
    return checksum(content) ^ checksum(std::as_bytes(std::span(key)));
}

}  // namespace

std::optional<std::vector<std::byte>> DiskCache::find(const std::string& key) const try {
    if (!is_on()) return {};
    std::vector<std::byte> content = read_file(path_of(key));
    if (content.size() < sizeof(std::uint64_t)) return {};
    const std::vector<std::byte> stored(content.end() - sizeof(std::uint64_t), content.end());
    content.resize(content.size() - stored.size());
    const std::uint64_t expected = seal(key, content);
    if (!std::ranges::equal(stored, std::as_bytes(std::span(&expected, 1)))) return {};

    std::error_code read_only;
    fs::last_write_time(path_of(key), fs::file_time_type::clock::now(), read_only);
    return content;
} catch (const Error&) {
    return {};
}

void DiskCache::store(const std::string& key, std::span<const std::byte> content) const try {
    const std::uint64_t sum = seal(key, content);
    if (!is_on() || content.size() + sizeof sum > capacity_) return;
    fs::create_directories(folder_);
    write_file(path_of(key), {content, std::as_bytes(std::span(&sum, 1))});
    trim();
} catch (const std::runtime_error&) {
    return;
}

fs::path DiskCache::path_of(const std::string& key) const { return (folder_ / key).concat(extension); }

void DiskCache::trim() const {
    struct Entry {
        fs::file_time_type used;
        std::uintmax_t bytes;
        fs::path path;
    };
    std::vector<Entry> entries;
    std::error_code gone;  // Another process may be trimming too.
    for (const fs::directory_entry& file : fs::directory_iterator(folder_)) {
        // This includes the drafts that a killed process left.
        if (file.path().filename().string().find(extension) == std::string::npos) continue;
        Entry entry{file.last_write_time(gone), file.file_size(gone), file.path()};
        if (!gone) entries.push_back(std::move(entry));
    }
    std::ranges::sort(entries, std::greater{}, &Entry::used);
    for (std::uintmax_t total = 0; const Entry& entry : entries)
        if ((total += entry.bytes) > capacity_) fs::remove(entry.path, gone);
}

}  // namespace clarion
