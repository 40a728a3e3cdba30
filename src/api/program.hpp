#pragma once

#include <clarion/program.hpp>

namespace clarion {

/// Compiles like `Program`'s constructor. Where the topology has copies of the tensors that `other` was made
/// from, and packs them alike, the two share those weights. Both must be for one engine.
Program compile_beside(const Program& other, const Topology& topology, const CompileOptions& options);

}  // namespace clarion
