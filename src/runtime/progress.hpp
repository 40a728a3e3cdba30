#pragma once

#include "runtime/primitive_instance.hpp"

#include <clarion/network.hpp>

namespace clarion {

/// Runs the instances to their end on an in-order queue, a stretch of work at a time, and reports each
/// stretch. Even when it throws, it leaves nothing running.
void run_with_progress(const std::vector<PrimitiveInstance>& instances, const Bindings& bindings,
                       const Queue& queue, const Progress& progress);

}  // namespace clarion
