#include "runtime/schedule.hpp"

#include "kernel_selector/program_source.hpp"

#include <algorithm>

namespace clarion {

Schedule::Schedule(const Device& device, DeviceProfile profile, CompiledProgram program,
                   const CompileOptions& options)
    : compiled(std::move(program)),
      queues(plan_queues(compiled, options)),
      device_(device),
      profile_(std::move(profile)) {}

const std::vector<BuiltKernel>& Schedule::kernels_for(const Bindings& bindings, Priority priority) const {
    const bool is_wide = std::ranges::any_of(compiled.extents, [&](const Dimension& extent) {
        const Dimension elements = extent.substitute(bindings);
        return elements.is_constant() && elements.value() >= narrow_index_limit;
    });
    const std::scoped_lock lock(building_[is_wide]);
    auto& kernels = kernels_[is_wide];
    if (!kernels) {
        const std::string prelude =
            program_prelude(profile_, is_wide ? IndexWidth::wide : IndexWidth::narrow);
        kernels = build_kernels(device_, prelude, compiled.kernels, priority);
    }
    return *kernels;
}

}  // namespace clarion
