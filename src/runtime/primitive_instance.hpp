#pragma once

#include "compiler/compiled_program.hpp"
#include "device/queue.hpp"

namespace clarion {

/// Where one of a program's buffers lies on the device.
struct Location {
    DeviceBuffer memory;
    std::int64_t offset = 0;
    /// Set in the arena, where a sub-buffer that reached further would overlap others that are being written.
    std::optional<std::int64_t> bytes;
};

/// One step of a program with a kernel object of its own.
class PrimitiveInstance {
public:
    PrimitiveInstance(const Step& step, const BuiltKernel& built);

    /// Evaluates the step's sizes.
    void bind_shapes(const Bindings& bindings);
    /// Takes a location for each of the program's buffers.
    void bind_memory(const std::vector<Location>& locations);

    /// True if the bound shapes leave nothing to do.
    bool is_idle() const { return size_.is_empty(); }
    void enqueue(const Queue& queue, WaitList waits = {}) const;
    DeviceEvent enqueue_with_event(const Queue& queue, WaitList waits = {}) const;

    const Step& step() const { return *step_; }

private:
    /// A tensor as memory of its own, for a custom kernel.
    struct Part {
        Location place;
        DeviceBuffer memory;
    };

    void size_custom(const Bindings& bindings);
    void bind_part(std::size_t argument, const Location& place);

    const Step* step_;
    /// Null for the kernels of Clarion's own.
    const CustomKernel* custom_;
    Kernel kernel_;
    WorkSize size_;
    std::vector<Part> parts_;
};

}  // namespace clarion
