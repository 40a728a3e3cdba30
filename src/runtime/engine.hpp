#pragma once

#include "device/queue.hpp"

#include <mutex>

namespace clarion {

/// Throws unless the shape is constant.
std::int64_t memory_bytes(const TensorType& type);
/// Throws unless the bytes are those of such a tensor.
void require_length(const TensorType& type, std::span<const std::byte> bytes);

struct [[gnu::visibility("hidden")]] Engine::Impl : std::enable_shared_from_this<Impl> {
    Impl(FoundDevice found, EngineOptions given, ContextHandle context = {})
        : options(std::move(given)),
          device(std::move(found), options, std::move(context)),
          transfers(device) {}

    Memory allocate(const TensorType& type, MemoryKind kind);
    /// What programs are compiled for: the device's profile, as far as probes have confirmed it.
    const DeviceProfile& profile(bool with_vendor_features);

    EngineOptions options;
    Device device;
    /// For copies from and to the host.
    Queue transfers;

private:
    std::once_flag rates_probed_;
    std::once_flag vendor_probed_;
    DeviceProfile portable_profile_;
    DeviceProfile vendor_profile_;
};

class FaultWatch;

/// The run that an event or an output comes from, if its kernels can report a fault.
struct WatchedRun {
    std::shared_ptr<FaultWatch> watch;
    std::uint64_t number = 0;

    /// Throws if the run, which has ended, has failed.
    void check() const;
};

struct Memory::Impl {
    std::shared_ptr<Engine::Impl> engine;
    TensorType type;
    /// May be longer than the tensor.
    DeviceBuffer buffer;
    WatchedRun writer;
};

struct Event::Impl {
    DeviceEvent event;
    WatchedRun run;
};

}  // namespace clarion
