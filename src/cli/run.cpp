#include "cli/commands.hpp"
#include "cli/common/job.hpp"
#include "cli/common/stopwatch.hpp"
#include "core/errors.hpp"

#include <cstdio>

namespace clarion::cli {

void run_model(const ModelOptions& options) {
    Job job = load_job(options);
    for (const auto& [name, tensor] : job.inputs) job.compile_options.shapes[name] = tensor.type().shape;

    const Engine engine({.device = options.device});
    fmt::print("Device: {}\n", engine.device().name);
    std::fflush(stdout);  // Compiling takes a while.

    const Stopwatch compilation;
    const Program program(engine, job.topology, job.compile_options);
    fmt::print("Compiled in {:.2f} s\n", compilation.seconds());

    Network network = instantiate(engine, program, job);
    network.execute().wait();  // Drivers finish building a kernel at its first launch.
    const Stopwatch run;
    network.execute().wait();
    fmt::print("Ran in {:.3f} ms\n", run.milliseconds());

    const auto files = write_outputs(program, network, options.output_folder);
    for (std::size_t index = 0; index < files.size(); ++index) {
        const std::string& name = program.outputs()[index].name;
        fmt::print("Output '{}' {}: {}\n", name, network.output(name).type(), files[index].string());
    }
}

}  // namespace clarion::cli
