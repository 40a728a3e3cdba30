#pragma once

#include <clarion/program.hpp>

#include <iosfwd>

namespace clarion {

/// All that it takes to compile a program again.
struct SavedProgram {
    Topology topology;
    /// With the file's driver binaries in `binaries`.
    CompileOptions options;
};

/// Goes by the file's first bytes, not by its name.
bool is_saved_program(const std::filesystem::path& path);

/// A damaged binary is left out. Any other damage is an error.
SavedProgram read_saved_program(const std::filesystem::path& path);
SavedProgram read_saved_program(std::istream& stream, std::uintmax_t size);

/// Replaces the file atomically.
void write_saved_program(const std::filesystem::path& path, const Topology& topology,
                         const CompileOptions& options);
void write_saved_program(std::ostream& stream, const Topology& topology, const CompileOptions& options);

}  // namespace clarion
