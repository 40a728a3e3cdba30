#pragma once

#include "core/device_profile.hpp"
#include "device/memory.hpp"

namespace clarion {

struct FoundDevice {
    _cl_device_id* id = nullptr;
    DeviceInfo info;
    /// From the driver's answers alone. `Engine::Impl::profile` gives it as probes have corrected it.
    DeviceProfile profile;
    /// All about the device and its driver that a kernel's binary may depend on.
    std::string identity;
    /// Null without USM.
    std::shared_ptr<const UsmCalls> usm;
    /// Why no engine can use it, or empty. Such a device has only its `info`.
    std::string refusal;
};

FoundDevice describe_device(_cl_device_id* id);
std::vector<FoundDevice> find_devices();

/// Picks a device as `EngineOptions::device` describes.
FoundDevice choose_device(std::string wish);

}  // namespace clarion
