#include "runtime/network.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "runtime/fault_watch.hpp"
#include "runtime/progress.hpp"
#include "runtime/segments.hpp"

namespace clarion {

Network::Impl::Impl(std::shared_ptr<const Program::Impl> program, const std::optional<Queue>& shared_queue)
    : program_(std::move(program)),
      device_(program_->engine->device),
      queue_(shared_queue && shared_queue->is_in_order() ? *shared_queue : Queue(device_)),
      ports_(*program_) {
    if (shared_queue && !shared_queue->is_in_order()) outer_queue_ = shared_queue;
    if (program_->earlier) earlier_ = std::make_unique<SegmentRunner>(*program_, queue_);
    schedules_.emplace_front(*program_, program_->general, queue_);
    watched_.watch = schedules_.front().watch;

    // Not on `queue_`, where the application's own work may be waiting.
    ports_.clear_states(program_->engine->transfers);
    program_->engine->transfers.finish();
}

Network::Impl::~Impl() { retire_memory(); }

void Network::Impl::write_input(const std::string& name, const TensorType& type,
                                std::span<const std::byte> bytes) {
    require_length(type, bytes);
    const Memory memory = ports_.own_input(name, type);
    set_input(name, memory);
    // Each copy that is under way takes a block of pinned memory.
    if (last_write_) last_write_->wait();
    const DeviceBuffer& buffer = memory.impl().buffer;
    last_write_ = queue_.start_write(buffer, 0, bytes);
    if (last_write_ && buffer.kind != MemoryKind::buffer) device_.keep_until(*last_write_, {buffer});
}

void Network::Impl::read_output(const std::string& name, std::span<std::byte> bytes) const {
    const Memory memory = ports_.output(name);
    require_length(memory.impl().type, bytes);
    // Only this wait can be interrupted, but a copy that is enqueued behind the run starts sooner.
    if (last_run_->is_open_ended()) last_run_->wait();
    queue_.read(memory.impl().buffer, 0, bytes);
    last_run_->wait();
    watched_.check();
}

DeviceEvent Network::Impl::execute(const std::vector<DeviceEvent>& dependencies, const Progress& progress) {
    for (const DeviceEvent& event : dependencies)
        require(event.belongs_to(device_), "an event belongs to another engine");
    if (!earlier_) bind();
    if (outer_queue_) {
        queue_.wait_for({outer_queue_->mark()});
        outer_queue_->flush();
    }
    queue_.wait_for(dependencies);
    if (earlier_) bind();  // Their launches too must follow the dependencies.
    if (watched_.watch) watched_.number = watched_.watch->start_run();
    try {
        last_run_ = enqueue_run(progress);
    } catch (...) {
        last_run_ = queue_.mark();  // The launches so far still use the memory.
        throw;
    }
    queue_.flush();
    if (outer_queue_) outer_queue_->wait_for({*last_run_});
    if (ports_.finish_run()) stale_ = Stale::arguments;
    return *last_run_;
}

DeviceEvent Network::Impl::enqueue_run(const Progress& progress) {
    std::optional<Dispatcher>& dispatcher = schedules_.front().dispatcher;
    const std::vector<PrimitiveInstance>& launches = instances();
    if (program_->poisons_memory) poison();
    ports_.convert_inputs(queue_);
    if (tracer) {
        for (std::size_t index = 0; index < launches.size(); ++index) tracer(*this, index);
    } else if (progress) {
        run_with_progress(launches, bindings_, queue_, progress);
    } else if (dispatcher) {
        dispatcher->enqueue(launches);
    } else if (!launches.empty()) {
        // The queue is in order, so only the last launch needs an event.
        for (std::size_t index = 0; index + 1 < launches.size(); ++index) launches[index].enqueue(queue_);
        if (!ports_.converts_outputs()) return launches.back().enqueue_with_event(queue_);
        launches.back().enqueue(queue_);
    }
    ports_.convert_outputs(queue_);
    return queue_.mark();
}

Memory Network::Impl::output(const std::string& name) const {
    const Memory memory = watched(ports_.output(name));
    return earlier_ ? earlier_->at_its_rank(name, memory) : memory;
}

Memory Network::Impl::watched(const Memory& memory) const {
    if (!watched_.watch) return memory;
    const auto copy = std::make_shared<Memory::Impl>(memory.impl());
    copy->writer = watched_;
    return Memory(copy);
}

void Network::Impl::cancel() {
    if (earlier_) earlier_->cancel();
}

void Network::Impl::reset_states() {
    ports_.clear_states(queue_);
    queue_.finish();
}

void Network::Impl::bind() {
    if (earlier_) earlier_->run(ports_, *this);
    if (stale_ >= Stale::shapes) {
        bindings_ = ports_.read_shapes();
        if (program_->pinned) tally_ = program_->pinned->tally_for(bindings_);
    }
    choose_schedule();
    if (stale_ == Stale::nothing) return;

    ScheduleInstance& current = schedules_.front();
    if (stale_ >= Stale::shapes) {
        current.bind_shapes(bindings_, device_.profile().max_allocation);
        place_arena();
    }
    if (stale_ >= Stale::ports) ports_.place_outputs(bindings_);
    ports_.locate(current.schedule->compiled.buffers, current.locations);
    for (PrimitiveInstance& instance : current.instances) instance.bind_memory(current.locations);
    if (stale_ >= Stale::ports) {
        retire_memory();
        pointers_ = ports_.frames();
        for (const Location& location : current.locations)
            if (location.memory.kind != MemoryKind::buffer) pointers_.push_back(location.memory);
    }
    stale_ = Stale::nothing;
}

void Network::Impl::choose_schedule() {
    std::shared_ptr<const Schedule> chosen = tally_ ? program_->pinned->count_run(*tally_) : nullptr;
    if (!chosen) chosen = program_->general;
    if (chosen == schedules_.front().schedule) return;

    stale_ = Stale::shapes;
    schedules_.front().unbind_memory();
    const auto known = std::ranges::find(schedules_, chosen, &ScheduleInstance::schedule);
    if (known == schedules_.end())
        schedules_.emplace_front(*program_, chosen, queue_);
    else
        schedules_.splice(schedules_.begin(), schedules_, known);
    if (schedules_.size() > program_->pinned->capacity() + 1) schedules_.pop_back();
    watched_ = {schedules_.front().watch};
}

void Network::Impl::place_arena() {
    ScheduleInstance& current = schedules_.front();
    const MemoryPlan& plan = current.arena;
    arena_.resize(std::max(arena_.size(), plan.blocks.size()));
    std::int64_t growth = 0;
    for (std::size_t block = 0; block < plan.blocks.size(); ++block)
        if (arena_[block].bytes < plan.blocks[block]) growth += plan.blocks[block];
    if (growth > 0) device_.require_room(growth, "the intermediate tensors");

    arena_usage_ = {.live_bytes = plan.live_bytes};
    for (std::size_t block = 0; block < plan.blocks.size(); ++block) {
        // Memory only grows, so that shapes that come and go cost no allocations.
        if (!arena_[block].handle || arena_[block].bytes < plan.blocks[block])
            arena_[block] = device_.allocate(plan.blocks[block]);
        arena_usage_.bytes += plan.blocks[block];
    }
    for (std::size_t index = 0; index < current.locations.size(); ++index)
        if (current.schedule->compiled.buffers[index].pool == Buffer::Pool::arena)
            current.locations[index] = {arena_[plan.places[index].block], plan.places[index].offset,
                                        current.lifetimes[index].bytes};
}

void Network::Impl::retire_memory() {
    if (last_run_ && !pointers_.empty()) device_.keep_until(*last_run_, std::exchange(pointers_, {}));
}

void Network::Impl::poison() const {
    constexpr std::byte nan_in_any_float{0xff};
    for (const DeviceBuffer& block : arena_) queue_.fill(block, nan_in_any_float);
    ports_.fill_outputs(queue_, nan_in_any_float);
}

}  // namespace clarion
