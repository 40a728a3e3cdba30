#pragma once

#include "kernel_selector/program_source.hpp"
#include "runtime/pinned_schedules.hpp"

namespace clarion {

struct EarlierSegments;

/// One set of weights on the device, and the schedules that run over them.
struct [[gnu::visibility("hidden")]] Program::Impl {
    /// Builds the kernels and runs the preparation, which it then drops with its host copies of the weights.
    /// `held` are the weights that the program was compiled for, if any. It adds its own to them.
    Impl(std::shared_ptr<Engine::Impl> owner, const DeviceProfile& profile, CompiledProgram program,
         const CompileOptions& options, std::shared_ptr<Weights> held = {});

    std::shared_ptr<Engine::Impl> engine;
    std::shared_ptr<Weights> weights;
    /// Serves all shapes.
    std::shared_ptr<Schedule> general;
    /// That of the general schedule, whose ports and guards are the program's.
    const CompiledProgram& compiled;
    /// Null if the general schedule will stay the only one.
    std::shared_ptr<PinnedSchedules> pinned;
    bool poisons_memory;
    /// Set if this is the last of several segments.
    std::shared_ptr<const EarlierSegments> earlier;
};

/// What programs on this engine are compiled for. Its first call for vendor kernels probes them.
Target target_of(const std::shared_ptr<Engine::Impl>& engine, const CompileOptions& options);

}  // namespace clarion
