#pragma once

#include <clarion/tensor.hpp>

#include <filesystem>

namespace clarion {

/// A file of this size is mapped instead of read, so that its weights take none of the host's own memory.
constexpr std::uintmax_t smallest_mapped_file = 256 << 20;

/// A whole file, whose pages the system reads when they are touched and may drop again. Copies share it.
class MappedFile {
public:
    /// All who map a file while it stays the same share one mapping.
    explicit MappedFile(const std::filesystem::path& path);

    std::span<const std::byte> bytes() const;
    /// A tensor over some of `bytes()`, which keeps the mapping. A small one is a copy.
    Tensor tensor(TensorType type, std::span<const std::byte> part) const;

    /// Throws if the bytes lie in a mapped file that has been written to since. Reading them would give other
    /// values, or end the process.
    static void require_unchanged(std::span<const std::byte> bytes);

private:
    struct Mapping;
    struct Registry;

    std::shared_ptr<const Mapping> mapping_;
};

}  // namespace clarion
