#include "runtime/pinned_schedules.hpp"

#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "core/utility.hpp"
#include "device/fork.hpp"
#include "runtime/background.hpp"
#include "runtime/rehearsal.hpp"
#include "runtime/tuning/store.hpp"

#include <algorithm>
#include <utility>

namespace clarion {

struct PinnedSchedules::Tally {
    Bindings bindings;
    double work = 1;
    /// Its schedule keeps the symbols, and serves other values too.
    bool is_octave = false;
    std::int64_t runs = 0;
    bool has_failed = false;
    std::shared_ptr<const Schedule> schedule;
    /// What serves it while it has no schedule of its own. Null for the general one.
    std::shared_ptr<const Schedule> fitted;
};

namespace {

constexpr std::int64_t runs_for_a_schedule = 3;
/// To take another's place, values need twice its runs and this many more, so that chance causes no builds.
constexpr std::int64_t runs_to_displace = 16;
/// After so many runs, all earlier ones count half.
constexpr std::int64_t runs_per_age = 4096;
/// More sets of values than this, or than can be pinned, show that yet more will come.
constexpr std::int64_t tallies_without_octaves = 2;
constexpr std::size_t usual_octaves = 12;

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
      weights_(weights),
      fitted_(general.compiled) {
    options_.binaries.reset();
}

void PinnedSchedules::pin_single_item(const Bindings& bindings, bool at_once) {
    const std::shared_ptr<Tally> tally = new_tally(bindings);
    tally->runs = runs_for_a_schedule - 1;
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
    const std::shared_ptr<Tally> tally = new_tally(bindings);
    tally->fitted = fitted_.nearest(bindings, tally->work);
    return tallies_[std::move(values)] = tally;
}

std::shared_ptr<const Schedule> PinnedSchedules::count_run(Tally& tally) {
    require_unforked();
    std::unique_lock lock(mutex_);
    ++tally.runs;
    if (++runs_ % runs_per_age == 0) age_tallies();
    if (!is_building_ && (deserves_schedule(tally) || lacks_octave(tally))) start_next_build();
    std::shared_ptr<const Schedule> schedule = tally.schedule ? tally.schedule : tally.fitted;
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

std::size_t PinnedSchedules::capacity() const {
    return std::max<std::int64_t>(options_.pinned_shapes, 1) + (profile_.is_cpu ? 0 : usual_octaves);
}

std::shared_ptr<PinnedSchedules::Tally> PinnedSchedules::new_tally(const Bindings& bindings) const {
    return std::make_shared<Tally>(Tally{bindings, profile_.is_cpu ? 1 : fitted_.work_at(bindings)});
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
    CompiledProgram compiled =
        (tally.is_octave ? compile_fitted : compile_pinned)(*outline_, tally.bindings, target, options_);
    auto schedule = std::make_unique<Schedule>(engine_->device, profile_, std::move(compiled), options_);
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
        made->kernels_for(tally->bindings, Priority::background);
        const Queue queue(engine_->device);
        std::set<std::size_t> rehearsed;
        for (const Step& step : made->compiled.steps) {
            // Nobody knows what a custom kernel would do with zeros.
            if (step.selected.plan.source.whole || !rehearsed.insert(step.kernel).second) continue;
            const auto start = std::chrono::steady_clock::now();
            rehearse(engine_->device, queue, *made, step, tally->bindings, *weights_if_wanted());
            // PoCL launches nothing while it makes code. This leaves the runs half of the time.
            rest(std::chrono::steady_clock::now() - start);
        }
        schedule = std::move(made);
    } catch (const std::exception& error) {
        failure = failure_of(*tally, error);
    }

    const std::scoped_lock lock(mutex_);
    if (schedule) {
        adopt(*tally, std::move(schedule));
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

bool PinnedSchedules::lacks_octave(const Tally& tally) const {
    return !profile_.is_cpu &&
           std::ssize(tallies_) > std::min(tallies_without_octaves, options_.pinned_shapes) &&
           !tally.schedule && fitted_.lacks(tally.work) &&
           std::ranges::none_of(tally.bindings, [](const auto& binding) { return binding.second == 0; });
}

void PinnedSchedules::adopt(Tally& tally, std::shared_ptr<const Schedule> schedule) {
    if (tally.is_octave) {
        fitted_.adopt(tally.work, std::move(schedule));
        for (const auto& [values, each] : tallies_)
            each->fitted = fitted_.nearest(each->bindings, each->work);
        return;
    }
    tally.schedule = std::move(schedule);
    if (std::ssize(pinned_) >= options_.pinned_shapes) {
        const auto rarest = std::ranges::min_element(pinned_, {}, &Tally::runs);
        (*rarest)->schedule.reset();
        pinned_.erase(rarest);
    }
    pinned_.push_back(&tally);
}

/// The most frequent values that deserve a schedule, and then the octaves.
std::shared_ptr<PinnedSchedules::Tally> PinnedSchedules::next_to_build() {
    std::shared_ptr<Tally> frequent, unserved;
    for (const auto& [values, tally] : tallies_) {
        if (deserves_schedule(*tally) && (!frequent || tally->runs > frequent->runs)) frequent = tally;
        if (lacks_octave(*tally) && (!unserved || fitted_.goes_before(tally->work, unserved->work)))
            unserved = tally;
    }
    if (frequent || !unserved) return frequent;
    fitted_.claim(unserved->work);
    return std::make_shared<Tally>(Tally{unserved->bindings, unserved->work, true});
}

void PinnedSchedules::start_next_build() {
    const std::shared_ptr<Tally> next = next_to_build();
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
