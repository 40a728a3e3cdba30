#include "api/saved_program.hpp"

#include "device/kernel_library.hpp"
#include "formats/saved_program.hpp"
#include "runtime/engine.hpp"

namespace clarion {

CompileOptions with_binaries(const Engine& engine, const Topology& topology, CompileOptions options) {
    // A new engine has to load all that the program needs, the vendor probes included, and nothing else.
    const Engine::Impl& given = *engine.impl();
    const Engine fresh(
        std::make_shared<Engine::Impl>(given.device.found(), given.options, given.device.shared_context()));
    const auto binaries = std::make_shared<KernelBinaries>();
    fresh.impl()->device.kernels().record(binaries);
    CompileOptions at_once = options;
    at_once.pinned_shapes = std::min<std::int64_t>(options.pinned_shapes, 0);
    const Program program(fresh, topology, at_once);
    options.binaries = binaries;
    return options;
}

void save_program(const std::filesystem::path& path, const Engine& engine, const Topology& topology,
                  const CompileOptions& options) {
    write_saved_program(path, topology, with_binaries(engine, topology, options));
}

Program load_program(const std::filesystem::path& path, const Engine& engine) {
    return load_program(path, engine, [](CompileOptions&) {});
}

Program load_program(const std::filesystem::path& path, const Engine& engine,
                     const std::function<void(CompileOptions&)>& adjust) {
    SavedProgram saved = read_saved_program(path);
    adjust(saved.options);
    return {engine, saved.topology, saved.options};
}

void save_topology(const std::filesystem::path& path, const Topology& topology) {
    write_saved_program(path, topology, {});
}

Topology load_topology(const std::filesystem::path& path) { return read_saved_program(path).topology; }

}  // namespace clarion
