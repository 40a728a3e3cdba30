#pragma once

#include "compiler/queue_plan.hpp"
#include "runtime/engine.hpp"

#include <array>

namespace clarion {

/// One way to run a program over its weights: steps, their kernels and their queues. Thread-safe.
class Schedule {
public:
    /// Builds nothing yet.
    Schedule(const Device& device, DeviceProfile profile, CompiledProgram program,
             const CompileOptions& options);

    /// The kernels, with indices wide enough for these shapes. Those of each width are built on first use.
    const std::vector<BuiltKernel>& kernels_for(const Bindings& bindings,
                                                Priority priority = Priority::foreground) const;

    CompiledProgram compiled;
    QueuePlan queues;

private:
    const Device& device_;
    DeviceProfile profile_;
    /// By index width.
    mutable std::array<std::mutex, 2> building_;
    mutable std::array<std::optional<std::vector<BuiltKernel>>, 2> kernels_;
};

}  // namespace clarion
