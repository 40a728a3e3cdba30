#pragma once

#include <clarion/tensor.hpp>

#include <filesystem>
#include <functional>

namespace clarion {

enum class DeviceKind { gpu, cpu, other };

/// An OpenCL buffer, coarse-grained shared virtual memory, or one of Intel's kinds of unified shared memory.
enum class MemoryKind { buffer, svm, host_usm, shared_usm, device_usm };

struct DeviceInfo {
    std::string name;
    std::string platform;
    std::string driver;
    DeviceKind kind = DeviceKind::other;
    std::int64_t compute_units = 0;
    std::int64_t memory_bytes = 0;
    std::vector<MemoryKind> memory_kinds;
};

/// Every OpenCL device, in the order of the indices that select them. Empty if there is no driver.
CLARION_API std::vector<DeviceInfo> list_devices();

/// The completion of some work on a device. Copies refer to the same event.
class CLARION_API Event {
public:
    /// Blocks until the work is done, with the least delay. Some drivers spin meanwhile. Throws if it failed.
    void wait() const;
    /// The same without using the processor.
    void wait_asleep() const;
    bool is_complete() const;
    /// Calls `callback` once, on any thread, when the work has ended. It must neither block nor drop the last
    /// reference to any of Clarion's objects.
    void on_complete(std::function<void(bool succeeded)> callback) const;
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
    MemoryKind kind() const;

    /// Blocks until the copy is done. The tensor has this memory's type. No run may be using the memory.
    void write(const Tensor& tensor) const;
    void write(std::span<const std::byte> bytes) const;
    /// Blocks until the copy is done. Wait first for the run that writes the memory.
    Tensor read() const;
    void read(std::span<std::byte> bytes) const;
    /// Lends the host the bytes, until the last copy of the result is gone. No run may use the memory
    /// meanwhile. Throws for `device_usm`.
    std::shared_ptr<std::byte> lock() const;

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
    /// What holds weights and intermediate tensors. Outputs and states are of this kind too, except that
    /// `shared_usm` stands in for `device_usm`, so that the host can lock them.
    MemoryKind memory = MemoryKind::buffer;
    /// Where built kernels are kept. Empty means CLARION_CACHE_DIR, else "clarion" in the user's cache
    /// folder.
    std::filesystem::path cache_folder;
    /// What that cache may grow to. 0 switches it off.
    std::int64_t cache_bytes = 512 << 20;
    /// Is told how many kernels are ready, on the thread that waits for them. It must not call Clarion.
    std::function<void(std::size_t done, std::size_t total)> on_build_progress;
    /// Is told what went wrong without causing a failure, such as a fast kernel that the driver refused.
    std::function<void(const std::string& message)> on_warning;
    /// Is told how many bytes of weights are on the device, on the thread that compiles.
    std::function<void(std::size_t done, std::size_t total)> on_upload_progress;

    static void fields(auto& self, auto&& field) {
        field("device", self.device);
        field("memory", self.memory);
        field("cache_folder", self.cache_folder);
        field("cache_bytes", self.cache_bytes);
    }
};

struct EngineStatistics {
    std::int64_t allocated_bytes = 0;
    std::int64_t peak_bytes = 0;
    /// Batches of kernels so far: those built from source, and those from the cache or a saved program.
    std::int64_t builds = 0;
    std::int64_t cached_builds = 0;

    static void fields(auto& self, auto&& field) {
        field("allocated_bytes", self.allocated_bytes);
        field("peak_bytes", self.peak_bytes);
        field("builds", self.builds);
        field("cached_builds", self.cached_builds);
    }
};

/// One device with its OpenCL context. Thread-safe; copies refer to the same engine.
class CLARION_API Engine {
public:
    explicit Engine(const EngineOptions& options = {});

    const DeviceInfo& device() const;
    EngineStatistics statistics() const;

    /// The shape must be constant. The contents are undefined. The kind is by default that of outputs.
    Memory allocate(const TensorType& type, std::optional<MemoryKind> kind = {}) const;
    Memory upload(const Tensor& tensor, std::optional<MemoryKind> kind = {}) const;
    /// Page-locked host memory. Copies between it and this engine's device need no staging.
    std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) const;
    Event create_user_event() const;

    struct Impl;
    /// A template, so that `Engine({})` still means the default options.
    template <std::same_as<Impl> Given>
    explicit Engine(std::shared_ptr<Given> impl) : impl_(std::move(impl)) {}
    const std::shared_ptr<Impl>& impl() const { return impl_; }

private:
    std::shared_ptr<Impl> impl_;
};

}  // namespace clarion
