#pragma once

#include "compiler/compiled_program.hpp"

namespace clarion {

/// Merges each run of steps that were selected for a megakernel into one step.
/// A stage with a symbolic number of tiles needs a guard, so a schedule that `is_general` has none.
void form_megakernels(CompiledProgram& program, const DeviceProfile& device, bool is_general = true);

}  // namespace clarion
