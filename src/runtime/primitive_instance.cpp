#include "runtime/primitive_instance.hpp"

#include "core/errors.hpp"

namespace clarion {

// A kernel's arguments are a buffer and an offset for each pointer, and then the sizes.

void PrimitiveInstance::bind_shapes(const Bindings& bindings) {
    const KernelPlan& plan = step_->selected.plan;
    size_.local[0] = kernel_.items();
    size_.global[0] = kernel_.items() * plan.tiles.substitute(bindings).value();
    std::size_t argument = 2 * step_->pointers.size();
    for (const Dimension& size : plan.sizes)
        kernel_.set_number(argument++, size.substitute(bindings).value());
}

void PrimitiveInstance::bind_memory(const std::vector<Location>& locations) {
    std::size_t argument = 0;
    for (const Reference& pointer : step_->pointers) {
        const Location& location = locations[pointer.buffer];
        kernel_.set_buffer(argument++, location.memory);
        kernel_.set_number(argument++, location.offset + pointer.offset);
    }
}

void PrimitiveInstance::enqueue(const Queue& queue, WaitList waits) const {
    if (!is_idle())
        at_node(step_->selected.info.name, [&] { queue.launch(kernel_, size_, waits); });
    else if (!waits.empty())
        queue.mark(waits);  // Later steps on the queue count on these waits.
}

DeviceEvent PrimitiveInstance::enqueue_with_event(const Queue& queue, WaitList waits) const {
    if (is_idle()) return queue.mark(waits);
    return at_node(step_->selected.info.name, [&] { return queue.launch_with_event(kernel_, size_, waits); });
}

}  // namespace clarion
