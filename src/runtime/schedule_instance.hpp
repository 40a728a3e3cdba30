#pragma once

#include "compiler/memory_plan.hpp"
#include "runtime/dispatcher.hpp"
#include "runtime/program.hpp"

namespace clarion {

/// What one network needs to run one of its program's schedules.
struct ScheduleInstance {
    ScheduleInstance(const Program::Impl& program, std::shared_ptr<const Schedule> chosen,
                     const Queue& queue);

    /// Evaluates the steps' sizes and plans the arena, unless it has done so for these values last.
    void bind_shapes(const Bindings& bindings, std::int64_t largest_block);
    /// Lets go of the network's ports and arena, while another schedule runs.
    void unbind_memory();

    std::shared_ptr<const Schedule> schedule;
    std::vector<PrimitiveInstance> instances;
    /// These two have an entry for each of the schedule's buffers.
    std::vector<Location> locations;
    std::vector<Lifetime> lifetimes;
    MemoryPlan arena;
    std::optional<Dispatcher> dispatcher;
    /// Null unless its kernels can report a fault.
    std::shared_ptr<FaultWatch> watch;

private:
    std::optional<Bindings> bindings_;
    const std::vector<BuiltKernel>* kernels_ = nullptr;
};

}  // namespace clarion
