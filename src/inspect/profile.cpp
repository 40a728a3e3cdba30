#include "runtime/profile.hpp"

#include "core/errors.hpp"
#include "inspect/ceilings.hpp"
#include "inspect/device_timer.hpp"
#include "runtime/segments.hpp"

#include <clarion/inspect.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

namespace clarion {
namespace {

constexpr StoppingRules for_whole{.min_seconds = 0.2, .max_noise = INFINITY, .timeout_seconds = 3};
constexpr StoppingRules for_each_launch{
    .min_samples = 5, .min_seconds = 0.002, .max_noise = INFINITY, .timeout_seconds = 0.2};

void time_whole(Network& network, Profile& profile) {
    Samples enqueue;
    const auto trial = [&] {
        const Stopwatch stopwatch;
        const Event done = network.execute();
        enqueue.add(stopwatch.seconds());
        done.wait();
        return stopwatch.seconds();
    };
    profile.whole_seconds = measure(trial, for_whole).samples.median();
    profile.enqueue_seconds = enqueue.median();
}

/// Stands in for the tracer during one run, and times each segment when its turn first comes, since only then
/// are its inputs in place.
class Profiler {
public:
    Profiler(Network::Impl& network, Profile& profile)
        : network_(network),
          profile_(profile),
          timer_(network.program().engine->device),
          tracer_(std::exchange(network.tracer,
                                [this](const auto& segment, std::size_t index) { launch(segment, index); })) {
    }
    Profiler(const Profiler&) = delete;
    Profiler& operator=(const Profiler&) = delete;
    ~Profiler() { network_.tracer = std::move(tracer_); }

    /// The type in which the launch with the most arithmetic does it.
    ElementType main_precision() const {
        return heaviest_.second == ElementType::f16 ? ElementType::f16 : ElementType::f32;
    }

private:
    void launch(const Network::Impl& segment, std::size_t index) {
        const auto [first, is_new] = first_entries_.emplace(&segment, profile_.launches.size());
        if (is_new) time_segment(segment);
        ++profile_.launches[first->second + index].count;
        segment.instances()[index].enqueue(segment.queue());
    }

    void time_segment(const Network::Impl& segment) {
        segment.queue().finish();
        const Instances instances = segment.instances();
        const std::vector<LaunchTime> times = time_instances(segment);
        const std::vector<DeviceEvent> events = timer_.timeline(instances);
        const double origin =
            events[0].start_time() - (profile_.launches.empty() ? 0 : profile_.launches.back().end_seconds);
        for (std::size_t index = 0; index < instances.size(); ++index) {
            const SelectedKernel& selected = instances[index].step().selected;
            heaviest_ = std::max(heaviest_, {times[index].operations, selected.problem->operation.precision});
            profile_.launches.push_back(
                {.node = selected.info.name,
                 .primitive = selected.info.primitive,
                 .kernel = selected.info.kernel,
                 .segment = number_of(segment),
                 .count = 0,
                 .seconds = times[index].seconds,
                 .alone_seconds =
                     instances[index].is_idle()
                         ? 0
                         : timer_.batched(instances.subspan(index, 1), for_each_launch).samples.median(),
                 .operations = times[index].operations,
                 .bytes = times[index].bytes,
                 .begin_seconds = events[index].start_time() - origin,
                 .end_seconds = events[index].end_time() - origin,
                 .declined = selected.info.declined,
                 .parameters = selected.info.parameters});
        }
    }

    std::size_t number_of(const Network::Impl& segment) const {
        const auto& earlier = network_.program().earlier;
        if (!earlier) return 0;
        const auto is_it = [&](const auto& program) { return program.get() == &segment.program(); };
        return std::ranges::find_if(earlier->programs, is_it) - earlier->programs.begin();
    }

    Network::Impl& network_;
    Profile& profile_;
    DeviceTimer timer_;
    decltype(Network::Impl::tracer) tracer_;
    std::map<const Network::Impl*, std::size_t> first_entries_;
    std::pair<double, ElementType> heaviest_;
};

}  // namespace

Profile profile(const Engine& engine, Network& network) {
    require(network.impl().program().engine == engine.impl(), "the network belongs to another engine");
    Profile profile;
    time_whole(network, profile);

    Profiler profiler(network.impl(), profile);
    network.execute().wait();
    for (Profile::Launch& launch : profile.launches)
        for (double* figure : {&launch.seconds, &launch.alone_seconds, &launch.operations, &launch.bytes})
            *figure *= launch.count;

    profile.operation_ceiling = measure_operation_ceiling(engine, profiler.main_precision());
    profile.bandwidth_ceiling = measure_bandwidth_ceiling(engine);
    return profile;
}

}  // namespace clarion
