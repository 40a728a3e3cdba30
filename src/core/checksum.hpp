#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace clarion {

/// XXH3 of 64 bits, which shows damage.
std::uint64_t checksum(std::span<const std::byte> bytes);
/// The same for parts that follow one another.
std::uint64_t checksum_of_parts(std::span<const std::span<const std::byte>> parts);

/// XXH3 of 128 bits in hexadecimal, which stands for the text wherever a short key is needed.
std::string fingerprint(std::string_view text);

}  // namespace clarion
