#pragma once

#include "compiler/compiler.hpp"
#include "compiler/schedule.hpp"
#include "kernel_selector/program_source.hpp"
#include "runtime/engine.hpp"
#include "runtime/primitive_instance.hpp"

#include <array>

namespace clarion {

struct EarlierSegments;

/// A compiled program whose kernels are built and whose weights are on the device.
struct [[gnu::visibility("hidden")]] Program::Impl {
public:
    /// Runs the preparation, and then drops it with its host copies of the weights.
    Impl(std::shared_ptr<Engine::Impl> owner, const DeviceProfile& profile, CompiledProgram program,
         const CompileOptions& options);

    /// The kernels, with indices wide enough for these shapes. Wide ones are built on first use.
    const std::vector<BuiltKernel>& kernels_for(const Bindings& bindings) const;

    std::shared_ptr<Engine::Impl> engine;
    CompiledProgram compiled;
    Schedule schedule;
    /// One for each buffer; set for the weights only.
    std::vector<Location> weights;
    bool poisons_memory;
    /// Set if this is the last of several segments.
    std::shared_ptr<const EarlierSegments> earlier;

private:
    void prepare();

    DeviceProfile profile_;
    /// By index width.
    mutable std::array<std::once_flag, 2> built_once_;
    mutable std::array<std::vector<BuiltKernel>, 2> kernels_;
};

/// What programs on this engine are compiled for. Its first call for vendor kernels probes them.
Target target_of(const std::shared_ptr<Engine::Impl>& engine, const CompileOptions& options);

}  // namespace clarion
