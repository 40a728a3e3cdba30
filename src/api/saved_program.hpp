#pragma once

#include <clarion/program.hpp>

namespace clarion {

/// Compiles, and gives the same options with all that the driver built for them.
CompileOptions with_binaries(const Engine& engine, const Topology& topology, CompileOptions options);

}  // namespace clarion
