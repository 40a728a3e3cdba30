#pragma once

#include "measure/sampling.hpp"
#include "runtime/primitive_instance.hpp"

namespace clarion {

using Instances = std::span<const PrimitiveInstance>;

/// Times bound instances by the device's clock, in order on a queue of its own.
class DeviceTimer {
public:
    /// A gate holds the queue back until the launches of a sample are in it, so that the device never waits
    /// for the host. Some drivers and profilers cannot work with one.
    enum class Gate { on, off };
    explicit DeviceTimer(const Device& device, Gate gate = Gate::on);

    /// Single runs, each after the device's caches were overwritten.
    Measurement cold(Instances instances, const StoppingRules& rules);
    /// Runs back to back.
    Measurement batched(Instances instances, const StoppingRules& rules) const;
    /// One completed event for each instance of one run.
    std::vector<DeviceEvent> timeline(Instances instances) const;

private:
    double seconds_of(Instances instances, std::int64_t runs) const;
    void run_behind_gate(std::size_t launches, const std::function<void(std::size_t)>& enqueue) const;

    const Device& device_;
    Queue queue_;
    Gate gate_;
    DeviceBuffer cache_filler_;
};

}  // namespace clarion
