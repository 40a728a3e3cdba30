#pragma once

#include "device/device.hpp"

namespace clarion {

class DeviceEvent {
public:
    explicit DeviceEvent(EventHandle handle) : handle_(std::move(handle)) {}
    /// An event that `signal` completes.
    static DeviceEvent for_user(const Device& device);

    void wait() const;
    bool is_complete() const;
    void signal() const;
    bool belongs_to(const Device& device) const;

    /// By the device's clock, in seconds, for a completed command of a profiling queue.
    double start_time() const;
    double end_time() const;

    _cl_event* get() const { return handle_.get(); }

private:
    EventHandle handle_;
};

}  // namespace clarion
