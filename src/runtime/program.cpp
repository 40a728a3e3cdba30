#include "runtime/program.hpp"

#include "device/kernel_library.hpp"
#include "runtime/tuning/store.hpp"

namespace clarion {

Program::Impl::Impl(std::shared_ptr<Engine::Impl> owner, const DeviceProfile& profile,
                    CompiledProgram program, const CompileOptions& options, std::shared_ptr<Weights> held)
    : engine(std::move(owner)),
      weights(held ? std::move(held) : std::make_shared<Weights>()),
      general(std::make_shared<Schedule>(engine->device, profile, std::move(program), options)),
      compiled(general->compiled),
      poisons_memory(options.poison_memory) {
    Weights::require_room(engine->device, compiled);
    weights->prepare(*engine, compiled, general->kernels_for({}));
    general->compiled.preparation = {};

    const std::set<std::string>& disabled = options.disabled_optimizations;
    const bool has_megakernels = profile.groups_may_wait && !disabled.contains("chain");
    const auto single_item =
        has_megakernels && !disabled.contains("single_item") ? single_item_of(compiled) : std::nullopt;
    if (compiled.outline && (single_item || options.pinned_shapes > 0))
        pinned = std::make_shared<PinnedSchedules>(engine, profile, options, *general, weights);
    // A saved program has that schedule's kernels.
    if (single_item) pinned->pin_single_item(*single_item, options.pinned_shapes == 0 || options.binaries);
    general->compiled.outline.reset();
}

Target target_of(const std::shared_ptr<Engine::Impl>& engine, const CompileOptions& options) {
    if (options.binaries) engine->device.kernels().offer(options.binaries);
    return {engine->profile(options.vendor_kernels), load_tuning(engine->device)};
}

}  // namespace clarion
