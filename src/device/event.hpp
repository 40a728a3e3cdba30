#pragma once

#include "device/handles.hpp"

#include <functional>

namespace clarion {

class Device;

class DeviceEvent {
public:
    /// An event is open-ended if it may well take seconds: on a CPU, or where it depends on the application.
    explicit DeviceEvent(EventHandle handle, bool is_open_ended = false)
        : handle_(std::move(handle)), is_open_ended_(is_open_ended) {}
    /// An event that `signal` completes.
    static DeviceEvent for_user(const Device& device);

    /// Can be interrupted only if the event is open-ended, since the driver's own wait has the least delay.
    void wait() const;
    void wait_asleep() const;
    /// For clearing up, where work that has failed has ended too.
    void wait_quietly() const noexcept;
    /// Throws if the work failed.
    bool is_complete() const;
    /// True once the work has completed or failed.
    bool has_ended() const noexcept;
    /// What the callback throws is dropped, since it would cross the driver.
    void on_complete(std::function<void(bool succeeded)> callback) const;
    void signal() const;
    bool is_open_ended() const { return is_open_ended_; }
    bool belongs_to(const Device& device) const;

    /// By the device's clock, in seconds, for a completed command of a profiling queue.
    double start_time() const;
    double end_time() const;

    _cl_event* get() const;

private:
    EventHandle handle_;
    bool is_open_ended_;
};

}  // namespace clarion
