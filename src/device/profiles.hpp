#pragma once

// What follows from a driver's answers for each kind of device. Nothing here calls OpenCL.

#include "core/device_profile.hpp"

namespace clarion {

/// Replaces the rates that are assumed of a GPU's compute unit with those of a processor's core.
void assume_cpu_rates(DeviceProfile& profile);

/// `capability` is ten times the compute capability, such as 86. Probes have yet to confirm the features.
void add_nvidia_features(DeviceProfile& profile, std::int64_t capability);

}  // namespace clarion
