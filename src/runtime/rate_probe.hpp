#pragma once

#include "device/device.hpp"

namespace clarion {

/// Of the whole device.
struct Rates {
    double bytes_per_second = 0;
    double operations_per_second = 0;
    double launch_seconds = 0;
    /// Of a kernel that does next to nothing.
    double least_kernel_seconds = 0;
};

/// Takes a small build and a few milliseconds. Nothing of it counts in the device's statistics.
Rates measure_rates(const Device& device);

/// Moves each of the profile's rates toward the measured one, in whole factors of two. So noise hardly ever
/// changes a profile, and with it the kernels that caches and saved programs hold.
void correct_rates(DeviceProfile& profile, const Rates& measured);

/// The device's profile with its rates corrected, by a measurement that is kept in the cache folder. A CPU
/// keeps the assumed ones, since other programs share its cores.
DeviceProfile probe_rates(const Device& device, const EngineOptions& options);

}  // namespace clarion
