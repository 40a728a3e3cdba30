#pragma once

#include "device/kernel.hpp"

#include <array>

namespace clarion {

/// The work-items of one launch.
struct WorkSize {
    std::size_t dimensions = 1;
    std::array<std::size_t, 3> global = {1, 1, 1};
    /// Zeros leave the choice to the driver.
    std::array<std::size_t, 3> local = {};

    bool is_empty() const { return global[0] == 0 || global[1] == 0 || global[2] == 0; }
};

/// Events that something else keeps alive.
using WaitList = std::span<_cl_event* const>;

/// A command queue. Only `finish` and the functions that reach the host's memory block.
class Queue {
public:
    enum class Profiling { off, on };
    explicit Queue(const Device& device, Profiling profiling = Profiling::off);
    Queue(const Device& device, QueueHandle handle);
    /// Throws if the device has none. It is in order all the same where the driver's own would hang.
    static Queue out_of_order(const Device& device);

    bool is_in_order() const;

    void launch(const Kernel& kernel, const WorkSize& size, WaitList waits = {}) const;
    /// Launches work-groups of the kernel's own size.
    void launch(const Kernel& kernel, std::int64_t groups) const;
    DeviceEvent launch_with_event(const Kernel& kernel, const WorkSize& size, WaitList waits = {}) const;
    void fill(const DeviceBuffer& buffer, std::byte value) const;
    /// From the start of some memory to an offset in other memory of the same kind.
    void copy(const DeviceBuffer& source, const DeviceBuffer& target, std::size_t bytes,
              std::size_t offset = 0) const;
    /// Holds back later commands.
    void wait_for(const std::vector<DeviceEvent>& events) const;
    /// An event that completes with `waits`, or with all earlier commands if there are none.
    DeviceEvent mark(WaitList waits = {}) const;
    /// Makes the device start on what has been enqueued.
    void flush() const;
    void finish() const;

    // These need a queue that is in order.
    void write(const DeviceBuffer& buffer, std::int64_t offset, std::span<const std::byte> bytes) const;
    /// Blocks only until `bytes` is free. Gives the last copy, if that may still be under way.
    std::optional<DeviceEvent> start_write(const DeviceBuffer& buffer, std::int64_t offset,
                                           std::span<const std::byte> bytes) const;
    void read(const DeviceBuffer& buffer, std::int64_t offset, std::span<std::byte> bytes) const;
    void write(const DeviceImage& image, std::span<const std::byte> bytes) const;
    void read(const DeviceImage& image, std::span<std::byte> bytes) const;
    /// Gives the host the bytes, until the last copy of the result is gone.
    std::shared_ptr<std::byte> lock(const DeviceBuffer& buffer) const;
    /// Host memory that needs no staging.
    std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) const;

private:
    QueueHandle handle_;
    std::shared_ptr<PinnedPool> pinned_;
    /// Whether its events are. Once it has had to wait for such an event, they stay so.
    mutable bool is_open_ended_;
};

}  // namespace clarion
