#pragma once

// `RunOptions.terminate`, for the long work inside a fused node.

#include "core/interrupt.hpp"
#include "ort_plugin/boundary.hpp"

namespace clarion::ort {

/// Names the options of the run that the calling thread starts, or with null says that it has ended.
void set_run_options(const OrtRunOptions* options);

/// Says whether the calling thread's run has been terminated. Empty if the thread has started none.
InterruptCheck termination_check();

}  // namespace clarion::ort
