#pragma once

#include "compiler/compiler.hpp"
#include "runtime/fitted_schedules.hpp"
#include "runtime/weights.hpp"

#include <condition_variable>

namespace clarion {

/// A program's schedules for particular values of its symbols. It counts the runs with each set of values,
/// and builds schedules for the most frequent in the background. On a GPU, once the values vary, it also
/// builds the fitted schedules that they lack. Thread-safe.
class PinnedSchedules : public std::enable_shared_from_this<PinnedSchedules> {
public:
    /// What is known of one set of values.
    struct Tally;

    PinnedSchedules(std::shared_ptr<Engine::Impl> engine, DeviceProfile profile, CompileOptions options,
                    const Schedule& general, const std::shared_ptr<const Weights>& weights);

    /// Kernels for a symbolic batch are chosen for a large one, and a batch of 1 needs a megakernel. So that
    /// gets a schedule at once, or else in the background from its first run on. Call it before any run.
    void pin_single_item(const Bindings& bindings, bool at_once);

    /// Null if these values will never have a schedule.
    std::shared_ptr<Tally> tally_for(const Bindings& bindings);
    /// Gives the schedule for this run, if there is one yet. It never waits for a build.
    std::shared_ptr<const Schedule> count_run(Tally& tally);
    /// Waits until no build is due, and gives the number of pinned schedules.
    std::size_t wait();
    /// How many a network should keep ready.
    std::size_t capacity() const;

private:
    Integers values_of(const Bindings& bindings) const;
    std::shared_ptr<Tally> new_tally(const Bindings& bindings) const;
    std::unique_ptr<Schedule> compile(const Tally& tally) const;
    std::shared_ptr<const Weights> weights_if_wanted() const;
    void build(const std::shared_ptr<Tally>& tally);

    // These need the lock.
    bool deserves_schedule(const Tally& tally) const;
    bool lacks_octave(const Tally& tally) const;
    void adopt(Tally& tally, std::shared_ptr<const Schedule> schedule);
    std::shared_ptr<Tally> next_to_build();
    void start_next_build();
    void age_tallies();
    void deliver_warnings(std::unique_lock<std::mutex>& lock);

    std::shared_ptr<Engine::Impl> engine_;
    DeviceProfile profile_;
    CompileOptions options_;
    std::shared_ptr<const Outline> outline_;
    std::vector<QueuePlan::State> states_;
    /// Weak, so that a build does not keep them after their program, and notices its end.
    std::weak_ptr<const Weights> weights_;

    std::mutex mutex_;
    std::condition_variable build_ended_;
    std::map<Integers, std::shared_ptr<Tally>> tallies_;
    /// Those that have a schedule.
    std::vector<Tally*> pinned_;
    FittedSchedules fitted_;
    std::int64_t runs_ = 0;
    bool is_building_ = false;
    /// They wait for a thread of the caller's.
    std::vector<std::string> warnings_;
};

}  // namespace clarion
