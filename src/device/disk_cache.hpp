#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

namespace clarion {

/// Checksummed files in one folder, which any number of threads and processes may share. No function throws
/// on a fault of the disk: an entry that cannot be written or read back is only missing.
class DiskCache {
public:
    /// With no folder or no capacity, it keeps nothing.
    DiskCache(std::filesystem::path folder, std::int64_t capacity)
        : folder_(std::move(folder)), capacity_(capacity) {}

    bool is_on() const { return !folder_.empty() && capacity_ > 0; }

    /// A key is a `fingerprint`.
    std::optional<std::vector<std::byte>> find(const std::string& key) const;
    /// Also removes the entries that were used longest ago, until the rest fit the capacity.
    void store(const std::string& key, std::span<const std::byte> content) const;

private:
    std::filesystem::path path_of(const std::string& key) const;
    void trim() const;

    std::filesystem::path folder_;
    std::int64_t capacity_;
};

}  // namespace clarion
