#pragma once

#include "device/discovery.hpp"

namespace clarion {

/// Device memory. Copies refer to the same bytes, which live as long as any copy or command uses them.
struct DeviceBuffer {
    MemoryHandle handle;
    std::int64_t bytes = 0;
};

/// One device with its context. Thread-safe.
class Device {
public:
    explicit Device(FoundDevice found);

    const DeviceInfo& info() const { return found_.info; }
    const DeviceFacts& facts() const { return found_.facts; }
    _cl_device_id* id() const { return found_.id; }
    _cl_context* context() const { return context_.get(); }

    DeviceBuffer allocate(std::int64_t bytes) const;
    EngineStatistics statistics() const;
    void count_build() const;

private:
    struct Accounts;

    FoundDevice found_;
    ContextHandle context_;
    /// Buffers may outlive the device.
    std::shared_ptr<Accounts> accounts_;
};

}  // namespace clarion
