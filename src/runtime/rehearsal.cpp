#include "runtime/rehearsal.hpp"

#include "core/interrupt.hpp"
#include "runtime/primitive_instance.hpp"

namespace clarion {

void rehearse(const Device& device, const Queue& queue, const Schedule& schedule, const Step& step,
              const Bindings& bindings, const Weights& weights) {
    std::vector<Location> locations(schedule.compiled.buffers.size());
    for (const Reference& pointer : step.pointers) {
        const Buffer& buffer = schedule.compiled.buffers[pointer.buffer];
        DeviceBuffer& memory = locations[pointer.buffer].memory;
        if (buffer.pool == Buffer::Pool::weights) memory = weights.blocks[buffer.port];
        if (memory.handle) continue;
        memory = device.allocate(buffer.bytes.substitute(bindings).value());
        queue.fill(memory, std::byte{0});
        queue.finish();  // Nothing may be under way should the next line throw.
    }
    PrimitiveInstance instance(step, schedule.kernels_for(bindings)[step.kernel]);
    instance.bind_shapes(bindings);
    instance.bind_memory(locations);
    const InterruptScope to_the_end({});  // The memory must outlast the launch.
    instance.enqueue_with_event(queue).wait_asleep();
}

}  // namespace clarion
