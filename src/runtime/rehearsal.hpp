#pragma once

#include "runtime/schedule.hpp"
#include "runtime/weights.hpp"

namespace clarion {

/// Launches a step once on zeros. That shows whether it can be launched, and PoCL only then makes its code.
void rehearse(const Device& device, const Queue& queue, const Schedule& schedule, const Step& step,
              const Bindings& bindings, const Weights& weights);

}  // namespace clarion
