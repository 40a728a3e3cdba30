#pragma once

// What follows from a driver's answers for each kind of device. Nothing here calls OpenCL.

#include "core/device_profile.hpp"

namespace clarion {

/// Beyond this, Intel's compiler spills for its GPUs.
constexpr std::int64_t intel_item_sums = 32;

/// Replaces the rates that are assumed of a GPU's compute unit with those of a processor's core.
void assume_cpu_rates(DeviceProfile& profile);

/// `capability` is ten times the compute capability, such as 86. A card above `ceiling` is taken for one of
/// that, but for its speed. Probes have yet to confirm the features.
void add_nvidia_features(DeviceProfile& profile, std::int64_t capability, std::int64_t ceiling = INT64_MAX);

/// NVIDIA's driver reports 48 KiB of local memory, but may give a group all that its compute unit has.
std::int64_t largest_local_claim(const DeviceProfile& profile);

/// For a device with cl_intel_subgroup_matrix_multiply_accumulate, whose sub-group sizes are known.
void add_intel_matrix_unit(DeviceProfile& profile);

/// `chip` is the name that AMD's driver gives the device, such as gfx1100. Its sub-group size is known.
void add_amd_matrix_unit(DeviceProfile& profile, std::string_view chip);

}  // namespace clarion
