#include "core/checksum.hpp"

#include <fmt/core.h>
#define XXH_STATIC_LINKING_ONLY  // For the size of its state.
#include <xxhash.h>

namespace clarion {

std::uint64_t checksum(std::span<const std::byte> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::uint64_t checksum_of_parts(std::span<const std::span<const std::byte>> parts) {
    XXH3_state_t state{};
    XXH3_64bits_reset(&state);
    for (const auto part : parts) XXH3_64bits_update(&state, part.data(), part.size());
    return XXH3_64bits_digest(&state);
}

std::string fingerprint(std::string_view text) {
    const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace clarion
