#include "runtime/schedule_instance.hpp"

#include "core/utility.hpp"
#include "runtime/fault_watch.hpp"

namespace clarion {

ScheduleInstance::ScheduleInstance(const Program::Impl& program, std::shared_ptr<const Schedule> chosen,
                                   const Queue& queue)
    : schedule(std::move(chosen)) {
    const Device& device = program.engine->device;
    const QueuePlan& queues = schedule->queues;
    if (queues.mode == QueueMode::out_of_order || queues.queue_count > 1)
        dispatcher.emplace(device, queues, queue);

    // Not on `queue`, where the application's own work may be waiting.
    const Queue& setup = program.engine->transfers;
    for (const Buffer& buffer : schedule->compiled.buffers) {
        DeviceBuffer& memory = locations.emplace_back().memory;
        if (buffer.pool == Buffer::Pool::weights) memory = program.weights->blocks[buffer.port];
        if (buffer.pool != Buffer::Pool::counters) continue;
        memory = device.allocate(buffer.bytes.value());
        setup.fill(memory, std::byte{0});
        setup.finish();
    }
    if (const auto& flag = schedule->compiled.fault)
        watch = std::make_shared<FaultWatch>(setup, Location{locations[flag->buffer].memory, flag->offset});
}

void ScheduleInstance::bind_shapes(const Bindings& bindings, std::int64_t largest_block) {
    if (bindings_ == bindings) return;
    bindings_.reset();
    if (const auto& kernels = schedule->kernels_for(bindings); &kernels != kernels_) {
        instances = map(schedule->compiled.steps,
                        [&](const Step& step) { return PrimitiveInstance(step, kernels[step.kernel]); });
        kernels_ = &kernels;
    }
    for (PrimitiveInstance& instance : instances) instance.bind_shapes(bindings);
    lifetimes = arena_lifetimes(schedule->compiled, bindings);
    arena = plan_memory(lifetimes, largest_block, schedule->queues.rivals);
    bindings_ = bindings;
}

void ScheduleInstance::unbind_memory() {
    for (std::size_t index = 0; index < locations.size(); ++index) {
        const Buffer::Pool pool = schedule->compiled.buffers[index].pool;
        if (pool != Buffer::Pool::weights && pool != Buffer::Pool::counters) locations[index] = {};
    }
}

}  // namespace clarion
