#pragma once

#include "compiler/compiled_program.hpp"

namespace clarion {

/// Merges each run of steps that were selected for a chain into one step.
void chain_steps(CompiledProgram& program, const DeviceFacts& device);

}  // namespace clarion
