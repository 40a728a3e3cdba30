#include "formats/saved_program.hpp"

#include "device/kernel_library.hpp"
#include "runtime/engine.hpp"

namespace clarion {

void save_program(const std::filesystem::path& path, const Engine& engine, const Topology& topology,
                  const CompileOptions& options) {
    // A new engine has to load all that the program needs, the vendor probes included, and loads nothing
    // else.
    const Engine::Impl& given = *engine.impl();
    const Engine fresh(
        std::make_shared<Engine::Impl>(given.device.found(), given.options, given.device.shared_context()));
    const auto binaries = std::make_shared<KernelBinaries>();
    fresh.impl()->device.kernels().record(binaries);
    const Program program(fresh, topology, options);

    CompileOptions saved = options;
    saved.binaries = binaries;
    write_saved_program(path, topology, saved);
}

Program load_program(const std::filesystem::path& path, const Engine& engine) {
    const SavedProgram saved = read_saved_program(path);
    return {engine, saved.topology, saved.options};
}

}  // namespace clarion
