#include "runtime/primitive_instance.hpp"

#include "core/errors.hpp"

namespace clarion {

// A kernel's arguments are a buffer and an offset for each pointer, and then the sizes.

void PrimitiveInstance::bind_shapes(const Bindings& bindings) {
    const KernelPlan& plan = step_->selected.plan;
    groups_ = plan.tiles.substitute(bindings).value();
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

void PrimitiveInstance::enqueue(const Queue& queue) const {
    if (!is_idle()) at_node(step_->selected.info.name, [&] { queue.launch(kernel_, groups_); });
}

DeviceEvent PrimitiveInstance::enqueue_with_event(const Queue& queue) const {
    if (is_idle()) return queue.mark();
    return at_node(step_->selected.info.name, [&] { return queue.launch_with_event(kernel_, groups_); });
}

}  // namespace clarion
