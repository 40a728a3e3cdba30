#include "runtime/network.hpp"

#include "compiler/memory_plan.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "runtime/fault_watch.hpp"
#include "runtime/progress.hpp"
#include "runtime/segments.hpp"

namespace clarion {

Network::Impl::Impl(std::shared_ptr<const Program::Impl> program, const std::optional<Queue>& shared_queue)
    : program_(std::move(program)),
      compiled_(program_->compiled),
      device_(program_->engine->device),
      queue_(shared_queue && shared_queue->is_in_order() ? *shared_queue : Queue(device_)),
      ports_(*program_),
      locations_(program_->weights) {
    if (shared_queue && !shared_queue->is_in_order()) outer_queue_ = shared_queue;
    if (program_->earlier) earlier_ = std::make_unique<SegmentRunner>(*program_, queue_);
    const Schedule& schedule = program_->schedule;
    if (schedule.mode == QueueMode::out_of_order || schedule.queue_count > 1)
        dispatcher_.emplace(device_, schedule, queue_);

    // Not on `queue_`, where the application's own work may be waiting.
    const Queue& setup = program_->engine->transfers;
    for (std::size_t index = 0; index < locations_.size(); ++index) {
        if (compiled_.buffers[index].pool != Buffer::Pool::counters) continue;
        locations_[index].memory = device_.allocate(compiled_.buffers[index].bytes.value());
        setup.fill(locations_[index].memory, std::byte{0});
    }
    ports_.clear_states(setup);
    setup.finish();
    if (const auto& flag = compiled_.fault)
        watched_.watch =
            std::make_shared<FaultWatch>(setup, Location{locations_[flag->buffer].memory, flag->offset});
}

Network::Impl::~Impl() { retire_memory(); }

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
    if (program_->poisons_memory) poison();
    ports_.convert_inputs(queue_);
    if (tracer) {
        for (std::size_t index = 0; index < instances_.size(); ++index) tracer(*this, index);
    } else if (progress) {
        run_with_progress(instances_, bindings_, queue_, progress);
    } else if (dispatcher_) {
        dispatcher_->enqueue(instances_);
    } else if (!instances_.empty()) {
        // The queue is in order, so only the last launch needs an event.
        for (std::size_t index = 0; index + 1 < instances_.size(); ++index) instances_[index].enqueue(queue_);
        if (!ports_.converts_outputs()) return instances_.back().enqueue_with_event(queue_);
        instances_.back().enqueue(queue_);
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
    if (stale_ == Stale::nothing) return;
    if (stale_ >= Stale::shapes) bind_shapes();
    if (stale_ >= Stale::ports) ports_.place_outputs(bindings_);
    ports_.locate(locations_);
    for (PrimitiveInstance& instance : instances_) instance.bind_memory(locations_);
    if (stale_ >= Stale::ports) {
        retire_memory();
        pointers_ = ports_.frames();
        for (const Location& location : locations_)
            if (location.memory.kind != MemoryKind::buffer) pointers_.push_back(location.memory);
    }
    stale_ = Stale::nothing;
}

void Network::Impl::bind_shapes() {
    bindings_ = ports_.read_shapes();
    const std::vector<Step>& steps = compiled_.steps_for(bindings_);
    if (const auto& kernels = program_->kernels_for(bindings_); &kernels != kernels_ || &steps != steps_) {
        instances_ =
            map(steps, [&](const Step& step) { return PrimitiveInstance(step, kernels[step.kernel]); });
        kernels_ = &kernels;
        steps_ = &steps;
    }
    for (PrimitiveInstance& instance : instances_) instance.bind_shapes(bindings_);
    place_arena();
}

void Network::Impl::place_arena() {
    const std::vector<Lifetime> lifetimes = arena_lifetimes(compiled_, bindings_);
    const MemoryPlan plan =
        plan_memory(lifetimes, device_.profile().max_allocation, program_->schedule.rivals);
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
    for (std::size_t index = 0; index < locations_.size(); ++index)
        if (compiled_.buffers[index].pool == Buffer::Pool::arena)
            locations_[index] = {arena_[plan.places[index].block], plan.places[index].offset,
                                 lifetimes[index].bytes};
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
