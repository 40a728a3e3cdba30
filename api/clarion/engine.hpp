#pragma once

#include <clarion/tensor.hpp>

namespace clarion {

enum class DeviceKind { gpu, cpu, other };

struct DeviceInfo {
    std::string name;
    std::string platform;
    std::string driver;
    DeviceKind kind = DeviceKind::other;
    std::int64_t compute_units = 0;
    std::int64_t memory_bytes = 0;
};

/// Every OpenCL device, in the order of the indices that select them. Empty if there is no driver.
CLARION_API std::vector<DeviceInfo> list_devices();

/// The completion of some work on a device. Copies refer to the same event.
class CLARION_API Event {
public:
    /// Blocks until the work is done. Throws if it failed.
    void wait() const;
    bool is_complete() const;
    /// Completes an event from `Engine::create_user_event`, which lets the work that waits for it start.
    void signal() const;

    struct Impl;
    explicit Event(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<Impl> impl_;
};

/// A row-major tensor on a device. Copies refer to the same memory, which keeps its engine alive.
class CLARION_API Memory {
public:
    const TensorType& type() const;
    /// Blocks until the copy is done. The tensor has this memory's type. No run may be using the memory.
    void write(const Tensor& tensor) const;
    /// Blocks until the copy is done. Wait first for the run that writes the memory.
    Tensor read() const;

    struct Impl;
    explicit Memory(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

struct EngineOptions {
    /// "gpu", "cpu", an index into `list_devices()`, or part of a name. Empty means the value of
    /// CLARION_DEVICE, else the best GPU, else a CPU device.
    std::string device;
};

struct EngineStatistics {
    std::int64_t allocated_bytes = 0;
    std::int64_t peak_bytes = 0;
    /// Calls of clBuildProgram so far.
    std::int64_t builds = 0;
};

/// One device with its OpenCL context. Thread-safe; copies refer to the same engine.
class CLARION_API Engine {
public:
    explicit Engine(const EngineOptions& options = {});

    const DeviceInfo& device() const;
    EngineStatistics statistics() const;

    /// The shape must be constant. The contents are undefined.
    Memory allocate(const TensorType& type) const;
    Memory upload(const Tensor& tensor) const;
    Event create_user_event() const;

    struct Impl;
    const std::shared_ptr<Impl>& impl() const { return impl_; }

private:
    std::shared_ptr<Impl> impl_;
};

}  // namespace clarion
