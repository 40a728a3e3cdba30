#pragma once

#include "compiler/compiler.hpp"

namespace clarion {

/// Turns a graph that has been through all passes into steps, and its storage into buffers.
CompiledProgram assemble(const Graph& graph, const Target& target);

/// Writes the code of each distinct kernel that the steps have planned.
void write_kernels(CompiledProgram& program);

}  // namespace clarion
