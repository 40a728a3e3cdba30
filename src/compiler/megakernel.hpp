#pragma once

#include "compiler/compiled_program.hpp"

namespace clarion {

/// Merges each run of steps that were selected for a megakernel into one step.
void form_megakernels(CompiledProgram& program, const DeviceProfile& device);

}  // namespace clarion
