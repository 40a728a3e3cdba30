#include "cli/commands.hpp"
#include "cli/common/job.hpp"
#include "core/errors.hpp"
#include "inspect/trace.hpp"
#include "measure/clock.hpp"

#include <cstdio>

namespace clarion::cli {
namespace {

void run_timed(Network& network) {
    network.execute().wait();  // Drivers finish building a kernel at its first launch.
    fmt::print("Ran in {:.3f} ms\n", time_of([&] { network.execute().wait(); }) * 1e3);
}

void run_traced(Network& network, TraceOptions trace) {
    const bool prints_all = trace.level > 0;
    std::vector<std::string> varying;
    trace.level = std::max(trace.level, 1);
    trace.callback = [&](const TraceRecord& record) {
        if (record.varying_repeats > 0) varying.push_back(record.node);
        if (prints_all || record.varying_repeats > 0) fmt::print("{}", to_string(record));
        std::fflush(stdout);  // The next launch may be the one that hangs.
    };
    fmt::print("Tracing with chaining off\n");
    set_trace(network, trace);
    network.execute().wait();
    set_trace(network, {});
    if (!varying.empty())
        throw Error(ErrorCode::device_failed,
                    fmt::format("it is the first of {} whose results vary between launches", varying.size()),
                    varying[0]);
}

}  // namespace

void run_model(const ModelOptions& options, TraceOptions trace) {
    Job job = load_job(options);
    require_inputs(job);
    pin_input_shapes(job);

    if (trace.level == 0) trace.level = trace_level_from_environment();
    trace.folder = std::filesystem::path(options.output_folder) / "trace";
    const bool is_traced = trace.level > 0 || trace.stop_at_non_finite || trace.repeats > 0;
    if (is_traced) job.compile_options.disabled_optimizations.insert("chain");

    const Engine engine = open_announced_engine(options);
    const Stopwatch compilation;
    const Program program(engine, job.topology, job.compile_options);
    fmt::print("Compiled in {:.2f} s\n", compilation.seconds());

    Network network = instantiate(engine, program, job);
    is_traced ? run_traced(network, trace) : run_timed(network);

    const auto files = write_outputs(program, network, options.output_folder);
    for (std::size_t index = 0; index < files.size(); ++index) {
        const std::string& name = program.outputs()[index].name;
        fmt::print("Output '{}' {}: {}\n", name, network.output(name).type(), files[index].string());
    }
}

}  // namespace clarion::cli
