#pragma once

#include "device/queue.hpp"

#include <mutex>

namespace clarion {

struct Engine::Impl {
    explicit Impl(FoundDevice found) : device(std::move(found)), transfers(device) {}

    Device device;
    /// For copies from and to the host.
    Queue transfers;

    std::once_flag probed;
    /// The best tier that has computed a right answer on this device.
    TensorCores tensor_cores = TensorCores::none;
};

struct Memory::Impl {
    std::shared_ptr<Engine::Impl> engine;
    TensorType type;
    /// May be longer than the tensor.
    DeviceBuffer buffer;
};

struct Event::Impl {
    DeviceEvent event;
};

}  // namespace clarion
