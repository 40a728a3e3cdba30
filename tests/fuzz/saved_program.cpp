// Saved programs, and through them every primitive with any attributes, as the C API can also make them.

#include "formats/saved_program.hpp"

#include "core/checksum.hpp"
#include "tests/fuzz/compile.hpp"
#include "tests/fuzz/target.hpp"

#include <cstring>

namespace {

/// Makes each record's checksum right, since no mutation would get past it.
void seal(std::span<std::byte> rest) {
    constexpr std::size_t signature_bytes = 8;
    constexpr std::size_t length_place = 16;
    constexpr std::size_t checksum_place = 24;
    constexpr std::size_t header_bytes = 32;
    for (std::uint64_t skipped = signature_bytes; skipped + header_bytes <= rest.size();
         skipped += header_bytes) {
        rest = rest.subspan(skipped);
        std::memcpy(&skipped, &rest[length_place], sizeof skipped);
        if (skipped > rest.size() - header_bytes) return;
        const std::uint64_t sum = clarion::checksum(rest.subspan(header_bytes, skipped));
        std::memcpy(&rest[checksum_place], &sum, sizeof sum);
    }
}

}  // namespace

void clarion::testing::read(const tests::ScratchFolder& folder, std::string content) {
    seal(std::as_writable_bytes(std::span(content)));
    const std::filesystem::path file = folder.write("program", content);
    const SavedProgram saved = read_saved_program(file);
    compile_segments(saved.topology, saved.options, {});
}
