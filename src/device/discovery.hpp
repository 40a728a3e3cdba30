#pragma once

#include "core/device_facts.hpp"
#include "device/handles.hpp"

#include <clarion/engine.hpp>

namespace clarion {

struct FoundDevice {
    _cl_device_id* id = nullptr;
    DeviceInfo info;
    /// Its tensor cores are those that the card should have. No probe has confirmed them yet.
    DeviceFacts facts;
};

std::vector<FoundDevice> find_devices();

/// Picks a device as `EngineOptions::device` describes.
FoundDevice choose_device(std::string wish);

}  // namespace clarion
