#pragma once

#include "device/handles.hpp"

namespace clarion {

/// Whether the driver compiles a function's struct result into the right element of an array, as kernels need
/// for their rows and operands. Mesa's rusticl 25.0 does not, so that they read stray addresses. A device
/// is asked once in a process.
bool returns_structs_rightly(_cl_device_id* device);

}  // namespace clarion
