#include "runtime/rate_probe.hpp"

#include "core/checksum.hpp"
#include "device/disk_cache.hpp"
#include "device/queue.hpp"
#include "kernel_selector/occupancy.hpp"
#include "kernel_selector/tool_kernels.hpp"
#include "measure/clock.hpp"

#include <cmath>
#include <cstring>

namespace clarion {
namespace {

/// As in kernels/rates.cl.
constexpr std::int64_t item_bytes = 16;
constexpr double round_operations = 4 * 32 * 2;

/// Several times any cache, for each compute unit.
constexpr std::int64_t unit_copy_bytes = 1 << 20;
/// Long enough to hide a launch, and too short for other work to interrupt each repeat.
constexpr double enough_seconds = 200e-6;

class RateProbe {
public:
    explicit RateProbe(const Device& device)
        : device_(device),
          queue_(device, Queue::Profiling::on),
          kernel_(build_kernels(device, "", {rates_kernel(usual_items(device.profile()))}).front()),
          bytes_(std::min({device.profile().compute_units * unit_copy_bytes, device.profile().max_allocation,
                           device.info().memory_bytes / 8})),
          buffers_{device.allocate(bytes_), device.allocate(bytes_)} {
        for (std::size_t index = 0; index < buffers_.size(); ++index) {
            queue_.fill(buffers_.at(index), std::byte{1});
            kernel_.set_buffer(index, buffers_.at(index));
        }
    }

    double bytes_per_second() {
        return 2 * group_bytes() * rate_of(most_groups(), [&](auto groups) { return run(groups, 0); });
    }

    double operations_per_second() {
        constexpr std::int64_t most_rounds = 1 << 16;
        const DeviceProfile& profile = device_.profile();
        const std::int64_t groups = std::clamp<std::int64_t>(
            profile.compute_units * profile.unit_items / kernel_.items(), 1, most_groups());
        return round_operations * groups * kernel_.items() *
               rate_of(most_rounds, [&](auto rounds) { return run(groups, rounds); });
    }

    double least_kernel_seconds() {
        return least_of([&] { return run(1, 0); });
    }

    /// The host's time alone. Waiting for the launches would count other processes' turns at the device.
    double launch_seconds() {
        constexpr int launches = 16;
        const Queue queue(device_);
        kernel_.set_number(2, 0);
        return least_of([&] {
            const Stopwatch stopwatch;
            for (int launch = 0; launch < launches; ++launch) queue.launch(kernel_, 1);
            queue.flush();
            const double seconds = stopwatch.seconds();
            queue.finish();
            return seconds / launches;
        });
    }

private:
    std::int64_t group_bytes() const { return kernel_.items() * item_bytes; }
    std::int64_t most_groups() const { return bytes_ / group_bytes(); }

    double run(std::size_t groups, std::int64_t rounds) {
        const std::size_t items = kernel_.items();
        kernel_.set_number(2, rounds);
        const DeviceEvent event =
            queue_.launch_with_event(kernel_, {.global = {groups * items, 1, 1}, .local = {items, 1, 1}});
        event.wait();
        return event.end_time() - event.start_time();
    }

    /// The amount of work in a second. It starts small, so that a slow device is soon done too.
    static double rate_of(std::int64_t most, const std::function<double(std::int64_t)>& seconds_for) {
        for (std::int64_t amount = 1;; amount = std::min(8 * amount, most)) {
            const double seconds = least_of([&] { return seconds_for(amount); });
            if (seconds >= enough_seconds || amount == most) return amount / seconds;
        }
    }

    const Device& device_;
    Queue queue_;
    Kernel kernel_;
    std::int64_t bytes_;
    std::array<DeviceBuffer, 2> buffers_;
};

void correct(double& assumed, double ratio) {
    if (std::isnormal(ratio) && ratio > 0) assumed *= std::exp2(std::trunc(std::log2(ratio)));
}

}  // namespace

Rates measure_rates(const Device& device) {
    const Device twin(device.found(), {.cache_bytes = 0}, device.shared_context());
    RateProbe probe(twin);
    return {probe.bytes_per_second(), probe.operations_per_second(), probe.launch_seconds(),
            probe.least_kernel_seconds()};
}

void correct_rates(DeviceProfile& profile, const Rates& measured) {
    const double cycles_per_second = profile.compute_units * profile.cycles_per_second;
    correct(profile.unit_bytes_per_second,
            measured.bytes_per_second / profile.compute_units / profile.unit_bytes_per_second);
    correct(profile.unit_operations_per_cycle,
            measured.operations_per_second / cycles_per_second / profile.unit_operations_per_cycle);
    // However quick the host is, the device too takes time to start a kernel.
    correct(profile.launch_seconds, std::max(measured.launch_seconds / profile.launch_seconds, 1.0));
}

DeviceProfile probe_rates(const Device& device, const EngineOptions& options) try {
    DeviceProfile profile = device.profile();
    if (profile.is_cpu) return profile;

    const DiskCache cache(device.cache_folder(), options.cache_bytes);
    const std::string key = fingerprint("rates of " + device.found().identity);
    Rates rates;
    if (const auto kept = cache.find(key); kept && kept->size() == sizeof rates) {
        std::memcpy(&rates, kept->data(), sizeof rates);
    } else {
        rates = measure_rates(device);
        // Other work has the device, and these rates would mislead every later start.
        if (rates.least_kernel_seconds >= enough_seconds) return profile;
        cache.store(key, std::as_bytes(std::span(&rates, 1)));
    }
    correct_rates(profile, rates);
    return profile;
} catch (const RefusedKernel&) {
    return device.profile();  // The program's own kernels will tell the user what is wrong.
}

}  // namespace clarion
