#pragma once

#include "device/discovery.hpp"
#include "device/event.hpp"
#include "device/memory.hpp"

#include <mutex>

namespace clarion {

class KernelLibrary;
class PinnedPool;

/// One device with its context. Thread-safe.
class Device {
public:
    /// Creates a context unless it is given one.
    explicit Device(FoundDevice found, const EngineOptions& options = {}, ContextHandle context = {});
    ~Device();

    const FoundDevice& found() const { return found_; }
    const DeviceInfo& info() const { return found_.info; }
    const DeviceProfile& profile() const { return found_.profile; }
    _cl_device_id* id() const { return found_.id; }
    _cl_context* context() const;
    const ContextHandle& shared_context() const { return context_; }
    /// Empty if the user names none and has no home folder.
    const std::filesystem::path& cache_folder() const { return cache_folder_; }
    KernelLibrary& kernels() const { return *kernels_; }
    const std::shared_ptr<PinnedPool>& pinned() const { return pinned_; }

    /// Throws unless the device has the kind.
    void require_kind(MemoryKind kind) const;
    /// The kind for whatever the host reads.
    MemoryKind lockable_kind() const;
    /// Throws unless so many more bytes fit the device. Drivers that commit memory late would fail only at a
    /// launch, and a CPU's would run the host out of memory. `purpose` completes "... bytes are needed for".
    void require_room(std::int64_t bytes, std::string_view purpose) const;
    /// Of the engine's own kind, which the host may be unable to lock.
    DeviceBuffer allocate(std::int64_t bytes) const { return allocate(bytes, kind_); }
    DeviceBuffer allocate(std::int64_t bytes, MemoryKind kind) const;
    DeviceImage allocate_image(std::int64_t width, std::int64_t height, std::int64_t channels) const;
    /// Keeps memory from being freed before `event` has ended. Does not block.
    void keep_until(const DeviceEvent& event, std::vector<DeviceBuffer> memory) const;

    EngineStatistics statistics() const;

private:
    struct Accounts;
    struct Kept {
        DeviceEvent event;
        std::vector<DeviceBuffer> memory;
    };

    /// The same memory, whose bytes count in the statistics while it lives.
    std::shared_ptr<void> counted(std::shared_ptr<void> memory, std::int64_t bytes) const;
    void release_finished() const;

    FoundDevice found_;
    MemoryKind kind_;
    std::filesystem::path cache_folder_;
    ContextHandle context_;
    /// Memory may outlive the device.
    std::shared_ptr<Accounts> accounts_;
    std::shared_ptr<PinnedPool> pinned_;
    std::unique_ptr<KernelLibrary> kernels_;
    mutable std::mutex kept_mutex_;
    mutable std::vector<Kept> kept_;
};

}  // namespace clarion
