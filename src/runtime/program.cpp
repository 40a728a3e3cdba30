#include "runtime/program.hpp"

#include "device/kernel_library.hpp"
#include "runtime/tuning/store.hpp"

#include <algorithm>

namespace clarion {

Program::Impl::Impl(std::shared_ptr<Engine::Impl> owner, const DeviceProfile& profile,
                    CompiledProgram program, const CompileOptions& options)
    : engine(std::move(owner)),
      compiled(std::move(program)),
      schedule(plan_schedule(compiled, options)),
      weights(compiled.buffers.size()),
      poisons_memory(options.poison_memory),
      profile_(profile) {
    prepare();
    compiled.preparation = {};
}

const std::vector<BuiltKernel>& Program::Impl::kernels_for(const Bindings& bindings) const {
    const bool is_wide = std::ranges::any_of(compiled.extents, [&](const Dimension& extent) {
        const Dimension elements = extent.substitute(bindings);
        return elements.is_constant() && elements.value() >= narrow_index_limit;
    });
    std::call_once(built_once_[is_wide], [&] {
        const std::string prelude =
            program_prelude(profile_, is_wide ? IndexWidth::wide : IndexWidth::narrow);
        kernels_[is_wide] = build_kernels(engine->device, prelude, compiled.kernels);
    });
    return kernels_[is_wide];
}

void Program::Impl::prepare() {
    const auto is_constant = [](const Buffer& buffer) {
        return buffer.pool == Buffer::Pool::weights || buffer.pool == Buffer::Pool::staging;
    };
    std::int64_t bytes = 0;
    for (const Buffer& buffer : compiled.buffers) bytes += is_constant(buffer) ? buffer.bytes.value() : 0;
    engine->device.require_room(bytes, "the weights and their preparation");

    const std::vector<BuiltKernel>& kernels = kernels_for({});
    const Queue queue(engine->device);
    std::vector<Location> locations(compiled.buffers.size());
    for (std::size_t index = 0; index < locations.size(); ++index) {
        const Buffer& buffer = compiled.buffers[index];
        if (!is_constant(buffer)) continue;
        locations[index].memory = engine->device.allocate(buffer.bytes.value());
        queue.fill(locations[index].memory, std::byte{0});
        if (buffer.pool == Buffer::Pool::weights) weights[index] = locations[index];
    }

    const auto& [uploads, steps] = compiled.preparation;
    auto upload = uploads.begin();
    for (std::size_t step = 0; step <= steps.size(); ++step) {
        for (; upload != uploads.end() && upload->before_step == step; ++upload)
            queue.write(locations[upload->place.buffer].memory, upload->place.offset, upload->value.bytes());
        if (step == steps.size()) break;
        PrimitiveInstance instance(steps[step], kernels[steps[step].kernel]);
        instance.bind_shapes({});
        instance.bind_memory(locations);
        instance.enqueue(queue);
    }
    queue.finish();
}

Target target_of(const std::shared_ptr<Engine::Impl>& engine, const CompileOptions& options) {
    if (options.binaries) engine->device.kernels().offer(options.binaries);
    return {engine->profile(options.vendor_kernels), load_tuning(engine->device)};
}

}  // namespace clarion
