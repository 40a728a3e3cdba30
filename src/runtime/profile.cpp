#include "runtime/profile.hpp"

#include "core/utility.hpp"
#include "kernel_selector/cost_model.hpp"
#include "runtime/network.hpp"

namespace clarion {
namespace {

constexpr std::size_t runs = 7;

LaunchTime describe(const SelectedKernel& selected, const Bindings& bindings) {
    const auto value_of = [&](const Dimension& size) {
        return static_cast<double>(size.substitute(bindings).value());
    };
    LaunchTime launch;
    launch.operations = value_of(selected.plan.operations);
    launch.bytes = traffic_bytes(*selected.problem, selected.plan.inputs, value_of);
    return launch;
}

}  // namespace

std::vector<LaunchTime> time_instances(const Network::Impl& running) {
    const Device& device = running.program().engine->device;
    const Queue queue(device, Queue::Profiling::on);
    std::vector<std::vector<double>> samples(running.instances().size());
    for (std::size_t run = 0; run < runs; ++run) {
        const auto events = map(running.instances(), [&](const PrimitiveInstance& each) {
            return each.enqueue_with_event(queue);
        });
        queue.finish();
        for (std::size_t index = 0; index < events.size(); ++index)
            samples[index].push_back(events[index].end_time() - events[index].start_time());
    }

    std::vector<LaunchTime> launches;
    for (std::size_t index = 0; index < samples.size(); ++index) {
        std::ranges::sort(samples[index]);
        launches.push_back(describe(running.instances()[index].step().selected, running.bindings()));
        launches.back().seconds = samples[index][runs / 2];
    }
    return launches;
}

}  // namespace clarion
