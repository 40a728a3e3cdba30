#pragma once

#include <clarion/inspect.hpp>

namespace clarion {

/// The value of CLARION_TRACE, or 0.
int trace_level_from_environment();

}  // namespace clarion
