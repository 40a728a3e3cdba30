#pragma once

// The container of a saved program: a sequence of checksummed records. docs/saved-programs.md specifies it.

#include "core/attributes.hpp"
#include "core/mapped_file.hpp"

#include <iosfwd>

namespace clarion {

struct Record {
    std::string kind;
    /// Empty if the record's checksum is wrong.
    std::optional<Attributes> attributes;
};

void write_record(std::ostream& stream, std::string_view kind, const Attributes& attributes);

/// Takes the record's length from `remaining`, the bytes left in the stream. Throws if it is cut off.
/// If the stream reads a `mapped` file, large tensors stay in that.
Record read_record(std::istream& stream, std::uint64_t& remaining, const std::optional<MappedFile>& mapped);

}  // namespace clarion
