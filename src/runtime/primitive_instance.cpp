#include "runtime/primitive_instance.hpp"

#include "core/errors.hpp"

namespace clarion {

// A kernel's arguments are a buffer and an offset for each pointer, and then the sizes. Those of a custom
// kernel are the pointers alone.

PrimitiveInstance::PrimitiveInstance(const Step& step, const BuiltKernel& built)
    : step_(&step),
      custom_(step.selected.plan.source.whole
                  ? &std::get<CustomKernel>(step.selected.problem->operation.primitive)
                  : nullptr),
      kernel_(built),
      parts_(custom_ ? step.pointers.size() : 0) {
    if (custom_ && kernel_.parameter_count() != parts_.size())
        throw Error(ErrorCode::invalid_argument,
                    fmt::format("the kernel has {} parameters, but is given {} arguments",
                                kernel_.parameter_count(), parts_.size()),
                    step.selected.info.name);
}

void PrimitiveInstance::bind_shapes(const Bindings& bindings) {
    if (custom_) return at_node(step_->selected.info.name, [&] { size_custom(bindings); });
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
        if (custom_) {
            bind_part(argument++, {location.memory, location.offset + pointer.offset, location.bytes});
            continue;
        }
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

void PrimitiveInstance::size_custom(const Bindings& bindings) {
    const Shape global = substitute(custom_->global_size, bindings);
    const Shape& local = custom_->local_size;
    size_.dimensions = global.size();
    for (std::size_t axis = 0; axis < global.size(); ++axis) {
        size_.global[axis] = std::max<std::int64_t>(global[axis].value(), 0);
        if (local.empty()) continue;
        size_.local[axis] = local[axis].value();
        require(size_.global[axis] % size_.local[axis] == 0,
                "the global size {} is no multiple of the local size {}", global, local);
    }
}

void PrimitiveInstance::bind_part(std::size_t argument, const Location& place) {
    Part& part = parts_[argument];
    if (part.place.memory.handle != place.memory.handle || part.place.offset != place.offset ||
        part.place.bytes != place.bytes)
        part = {place, place.memory.part(place.offset, place.bytes)};
    kernel_.set_buffer(argument, part.memory);
}

}  // namespace clarion
