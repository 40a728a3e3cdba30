#pragma once

#include "runtime/ports.hpp"
#include "runtime/schedule_instance.hpp"

#include <clarion/network.hpp>

#include <list>
#include <utility>

namespace clarion {

class SegmentRunner;

struct [[gnu::visibility("hidden")]] Network::Impl {
public:
    /// Runs keep their place among the commands of `shared_queue`, if there is one.
    explicit Impl(std::shared_ptr<const Program::Impl> program,
                  const std::optional<Queue>& shared_queue = {});
    Impl(const Impl&) = delete;
    Impl& operator=(const Impl&) = delete;
    ~Impl();

    /// These two take memory, or images and their conversion.
    void set_input(const std::string& name, const auto&... source) {
        // Assumes the worst first, in case the call throws halfway.
        const bool was_stale = std::exchange(stale_, Stale::shapes) == Stale::shapes;
        if (!ports_.set_input(name, source...) && !was_stale) stale_ = Stale::ports;
    }
    void set_output(const std::string& name, const auto&... target) {
        ports_.set_output(name, target...);
        stale_ = std::max(stale_, Stale::ports);
    }
    void write_input(const std::string& name, const TensorType& type, std::span<const std::byte> bytes);

    /// With `progress`, it blocks for most of the run.
    DeviceEvent execute(const std::vector<DeviceEvent>& dependencies, const Progress& progress = {});
    void cancel();
    const WatchedRun& watched_run() const { return watched_; }
    Memory output(const std::string& name) const;
    void read_output(const std::string& name, std::span<std::byte> bytes) const;
    Memory state(const std::string& name) const { return watched(ports_.state(name)); }
    void reset_states();

    /// Checks the bindings and brings the instances up to date with them: the first half of `execute`.
    /// Any earlier segments run here.
    void bind();

    // For tools that enqueue the instances themselves, after `bind`.
    const Program::Impl& program() const { return *program_; }
    const std::vector<PrimitiveInstance>& instances() const { return schedules_.front().instances; }
    const Bindings& bindings() const { return bindings_; }
    const std::vector<Location>& locations() const { return schedules_.front().locations; }
    const Queue& queue() const { return queue_; }
    const ArenaUsage& arena_usage() const { return arena_usage_; }

    /// If set, `execute` hands it each instance of each segment in processing order, to run to completion on
    /// `queue()`.
    std::function<void(const Impl& segment, std::size_t instance)> tracer;
    /// The launches that earlier segments have made in this run.
    std::size_t earlier_launches = 0;

private:
    /// What `bind` has to do again. Each includes those before it.
    enum class Stale { nothing, arguments, ports, shapes };

    void choose_schedule();
    void place_arena();
    void retire_memory();
    void poison() const;
    DeviceEvent enqueue_run(const Progress& progress);
    Memory watched(const Memory& memory) const;

    std::shared_ptr<const Program::Impl> program_;
    const Device& device_;
    /// In order: the application's queue if that is, and otherwise the network's own.
    Queue queue_;
    /// The application's queue, if it is out of order.
    std::optional<Queue> outer_queue_;
    Ports ports_;
    std::unique_ptr<SegmentRunner> earlier_;
    Stale stale_ = Stale::shapes;

    Bindings bindings_;
    /// That of the bindings, if they can have a pinned schedule.
    std::shared_ptr<PinnedSchedules::Tally> tally_;
    /// The one in use, and then those that were used before it.
    std::list<ScheduleInstance> schedules_;
    std::vector<DeviceBuffer> arena_;
    ArenaUsage arena_usage_;

    /// The SVM and USM of the present bindings, which nothing in OpenCL keeps for the runs that use them.
    std::vector<DeviceBuffer> pointers_;
    std::optional<DeviceEvent> last_write_;
    std::optional<DeviceEvent> last_run_;
    WatchedRun watched_;
};

}  // namespace clarion
