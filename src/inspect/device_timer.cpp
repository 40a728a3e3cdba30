#include "inspect/device_timer.hpp"

#include "core/utility.hpp"

namespace clarion {

/// A driver whose queue is full blocks the host, which then could never open the gate.
constexpr std::int64_t most_gated_launches = 256;

DeviceTimer::DeviceTimer(const Device& device, Gate gate)
    : device_(device), queue_(device, Queue::Profiling::on), gate_(gate) {}

Measurement DeviceTimer::cold(Instances instances, const StoppingRules& rules) {
    // OpenCL's cache size is no guide: NVIDIA reports the first level there.
    const std::int64_t beyond_caches = device_.profile().is_cpu ? 64 << 20 : 256 << 20;
    if (cache_filler_.bytes == 0)
        cache_filler_ = device_.allocate(std::min(beyond_caches, device_.profile().max_allocation));
    const auto trial = [&] {
        queue_.fill(cache_filler_, std::byte{1});
        return seconds_of(instances, 1);
    };
    return measure(trial, rules);
}

Measurement DeviceTimer::batched(Instances instances, const StoppingRules& rules) const {
    const std::int64_t most_runs =
        ceil_divide(most_gated_launches, std::max<std::int64_t>(instances.size(), 1));
    return measure_batches([&](std::int64_t runs) { return seconds_of(instances, runs); }, most_runs, rules);
}

std::vector<DeviceEvent> DeviceTimer::timeline(Instances instances) const {
    std::vector<DeviceEvent> events;
    run_behind_gate(instances.size(), [&](std::size_t launch) {
        events.push_back(instances[launch].enqueue_with_event(queue_));
    });
    return events;
}

double DeviceTimer::seconds_of(Instances instances, std::int64_t runs) const {
    const std::size_t launches = instances.size() * runs;
    std::vector<DeviceEvent> ends;
    run_behind_gate(launches, [&](std::size_t launch) {
        const PrimitiveInstance& instance = instances[launch % instances.size()];
        if (launch == 0 || launch == launches - 1)
            ends.push_back(instance.enqueue_with_event(queue_));
        else
            instance.enqueue(queue_);
    });
    return ends.empty() ? 0 : ends.back().end_time() - ends.front().start_time();
}

void DeviceTimer::run_behind_gate(std::size_t launches,
                                  const std::function<void(std::size_t)>& enqueue) const {
    std::size_t launch = 0;
    if (gate_ == Gate::on) {
        const DeviceEvent gate = DeviceEvent::for_user(device_);
        queue_.wait_for({gate});
        try {
            for (; launch < launches && launch < most_gated_launches; ++launch) enqueue(launch);
        } catch (...) {
            gate.signal();  // A queue that stays shut can never be released.
            throw;
        }
        gate.signal();
    }
    for (; launch < launches; ++launch) enqueue(launch);
    queue_.finish();
}

}  // namespace clarion
