#include "runtime/pinned_schedules.hpp"

#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "core/utility.hpp"
#include "device/fork.hpp"
#include "runtime/background.hpp"
#include "runtime/tuning/store.hpp"

#include <algorithm>
#include <utility>

namespace clarion {

struct PinnedSchedules::Tally {
    Bindings bindings;
    std::int64_t runs = 0;
    bool has_failed = false;
    std::shared_ptr<const Schedule> schedule;
};

namespace {

constexpr std::int64_t runs_for_a_schedule = 3;
/// To take another's place, values need twice its runs and this many more, so that chance causes no builds.
constexpr std::int64_t runs_to_displace = 16;
/// After so many runs, all earlier ones count half.
constexpr std::int64_t runs_per_age = 4096;

/// Launches a step once on zeros. That shows whether it can be launched, and PoCL only then makes its code.
void rehearse(const Device& device, const Queue& queue, const Schedule& schedule, const Step& step,
              const Weights& weights) {
    std::vector<Location> locations(schedule.compiled.buffers.size());
    for (const Reference& pointer : step.pointers) {
        const Buffer& buffer = schedule.compiled.buffers[pointer.buffer];
        DeviceBuffer& memory = locations[pointer.buffer].memory;
        if (buffer.pool == Buffer::Pool::weights) memory = weights.blocks[buffer.port];
        if (memory.handle) continue;
        memory = device.allocate(buffer.bytes.value());
        queue.fill(memory, std::byte{0});
        queue.finish();  // Nothing may be under way should the next line throw.
    }
    PrimitiveInstance instance(step, schedule.kernels_for({})[step.kernel]);
    instance.bind_shapes({});
    instance.bind_memory(locations);
    const InterruptScope to_the_end({});  // The memory must outlast the launch.
    instance.enqueue_with_event(queue).wait_asleep();
}

std::string failure_of(const PinnedSchedules::Tally& tally, const std::exception& error) {
    const auto describe = [](const auto& binding) {
        return fmt::format("{} = {}", binding.first, binding.second);
    };
    return fmt::format("{}; going on without a schedule for {}", error.what(),
                       join(map(tally.bindings, describe)));
}

}  // namespace

PinnedSchedules::PinnedSchedules(std::shared_ptr<Engine::Impl> engine, DeviceProfile profile,
                                 CompileOptions options, const Schedule& general,
                                 const std::shared_ptr<const Weights>& weights)
    : engine_(std::move(engine)),
      profile_(std::move(profile)),
      options_(std::move(options)),
      outline_(general.compiled.outline),
      states_(general.queues.states),
      weights_(weights) {
    options_.binaries.reset();
}

void PinnedSchedules::pin_single_item(const Bindings& bindings, bool at_once) {
    const auto tally = std::make_shared<Tally>(Tally{bindings, runs_for_a_schedule - 1});
    tallies_.emplace(values_of(bindings), tally);
    if (!at_once) return;
    try {
        std::unique_ptr<Schedule> schedule = compile(*tally);
        if (schedule->compiled.steps.size() == schedule->compiled.nodes.size())
            return;  // It has no megakernel.
        schedule->kernels_for({});
        tally->schedule = std::move(schedule);
        pinned_.push_back(tally.get());
    } catch (const Error& error) {
        if (error.code() == ErrorCode::cancelled) throw;
        tally->has_failed = true;
        if (engine_->options.on_warning) engine_->options.on_warning(failure_of(*tally, error));
    }
}

std::shared_ptr<PinnedSchedules::Tally> PinnedSchedules::tally_for(const Bindings& bindings) {
    require_unforked();
    Integers values = values_of(bindings);
    const std::scoped_lock lock(mutex_);
    if (const auto known = tallies_.find(values); known != tallies_.end()) return known->second;
    if (options_.pinned_shapes == 0) return {};
    return tallies_[std::move(values)] = std::make_shared<Tally>(Tally{bindings});
}

std::shared_ptr<const Schedule> PinnedSchedules::count_run(Tally& tally) {
    require_unforked();
    std::unique_lock lock(mutex_);
    ++tally.runs;
    if (++runs_ % runs_per_age == 0) age_tallies();
    if (!is_building_ && deserves_schedule(tally)) start_next_build();
    std::shared_ptr<const Schedule> schedule = tally.schedule;
    deliver_warnings(lock);
    return schedule;
}

std::size_t PinnedSchedules::wait() {
    require_unforked();
    std::unique_lock lock(mutex_);
    const Hurry hurry;
    while (!build_ended_.wait_for(lock, interrupt_period, [&] { return !is_building_; })) {
        lock.unlock();
        check_interrupt();
        lock.lock();
    }
    const std::size_t count = pinned_.size();
    deliver_warnings(lock);
    return count;
}

Integers PinnedSchedules::values_of(const Bindings& bindings) const {
    // An input that the program does not need may be unset.
    return map(outline_->symbols, [&](const std::string& symbol) {
        return bindings.contains(symbol) ? bindings.at(symbol).value() : -1;
    });
}

std::unique_ptr<Schedule> PinnedSchedules::compile(const Tally& tally) const {
    const std::shared_ptr<const Weights> weights = weights_if_wanted();
    const Target target{profile_, load_tuning(engine_->device), &weights->index};
    auto schedule = std::make_unique<Schedule>(
        engine_->device, profile_, compile_pinned(*outline_, tally.bindings, target, options_), options_);
    for (std::size_t index = 0; index < states_.size(); ++index)
        if (states_[index].is_in_place && !schedule->queues.states[index].is_in_place)
            fail(ErrorCode::unsupported, "its kernels cannot update a state in place");
    return schedule;
}

std::shared_ptr<const Weights> PinnedSchedules::weights_if_wanted() const {
    std::shared_ptr<const Weights> weights = weights_.lock();
    if (!weights || is_process_ending()) fail(ErrorCode::cancelled, "the build was cancelled");
    return weights;
}

void PinnedSchedules::build(const std::shared_ptr<Tally>& tally) {
    std::shared_ptr<const Schedule> schedule;
    std::string failure;
    try {
        const InterruptScope scope([&] { return weights_.expired() || is_process_ending(); });
        std::unique_ptr<Schedule> made = compile(*tally);
        made->kernels_for({}, Priority::background);
        const Queue queue(engine_->device);
        std::set<std::size_t> rehearsed;
        for (const Step& step : made->compiled.steps) {
            // Nobody knows what a custom kernel would do with zeros.
            if (step.selected.plan.source.whole || !rehearsed.insert(step.kernel).second) continue;
            const auto start = std::chrono::steady_clock::now();
            rehearse(engine_->device, queue, *made, step, *weights_if_wanted());
            // PoCL launches nothing while it makes code. This leaves the runs half of the time.
            rest(std::chrono::steady_clock::now() - start);
        }
        schedule = std::move(made);
    } catch (const std::exception& error) {
        failure = failure_of(*tally, error);
    }

    const std::scoped_lock lock(mutex_);
    if (schedule) {
        if (std::ssize(pinned_) >= options_.pinned_shapes) {
            const auto rarest = std::ranges::min_element(pinned_, {}, &Tally::runs);
            (*rarest)->schedule.reset();
            pinned_.erase(rarest);
        }
        tally->schedule = std::move(schedule);
        pinned_.push_back(tally.get());
    } else {
        tally->has_failed = true;
        warnings_.push_back(std::move(failure));
    }
    start_next_build();
    build_ended_.notify_all();
}

bool PinnedSchedules::deserves_schedule(const Tally& tally) const {
    if (options_.pinned_shapes == 0 || tally.schedule || tally.has_failed) return false;
    if (std::ssize(pinned_) < options_.pinned_shapes) return tally.runs >= runs_for_a_schedule;
    return tally.runs >= 2 * std::ranges::min(pinned_, {}, &Tally::runs)->runs + runs_to_displace;
}

void PinnedSchedules::start_next_build() {
    std::shared_ptr<Tally> next;
    for (const auto& [values, tally] : tallies_)
        if (deserves_schedule(*tally) && (!next || tally->runs > next->runs)) next = tally;
    is_building_ = next && !weights_.expired() &&
                   run_in_background([self = shared_from_this(), next] { self->build(next); });
}

void PinnedSchedules::age_tallies() {
    for (const auto& [values, tally] : tallies_) tally->runs /= 2;
    std::erase_if(tallies_, [](const auto& entry) {
        return entry.second->runs == 0 && !entry.second->schedule && entry.second.use_count() == 1;
    });
}

void PinnedSchedules::deliver_warnings(std::unique_lock<std::mutex>& lock) {
    const std::vector<std::string> warnings = std::exchange(warnings_, {});
    lock.unlock();
    if (engine_->options.on_warning)
        for (const std::string& warning : warnings) engine_->options.on_warning(warning);
}

}  // namespace clarion
