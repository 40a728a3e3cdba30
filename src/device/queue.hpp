#pragma once

#include "device/event.hpp"
#include "device/kernel.hpp"

namespace clarion {

/// An in-order command queue. Only `write`, `read` and `finish` block.
class Queue {
public:
    enum class Profiling { off, on };
    explicit Queue(const Device& device, Profiling profiling = Profiling::off);

    void launch(const Kernel& kernel, std::int64_t groups) const;
    DeviceEvent launch_with_event(const Kernel& kernel, std::int64_t groups) const;
    void fill(const DeviceBuffer& buffer, std::byte value) const;
    /// Holds back later commands.
    void wait_for(const std::vector<DeviceEvent>& events) const;
    /// An event that completes with all earlier commands.
    DeviceEvent mark() const;
    /// Makes the device start on what has been enqueued.
    void flush() const;
    void finish() const;

    void write(const DeviceBuffer& buffer, std::int64_t offset, std::span<const std::byte> bytes) const;
    void read(const DeviceBuffer& buffer, std::int64_t offset, std::span<std::byte> bytes) const;

private:
    QueueHandle handle_;
};

}  // namespace clarion
