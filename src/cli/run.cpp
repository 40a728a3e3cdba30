#include "cli/commands.hpp"
#include "cli/common/job.hpp"
#include "cli/common/progress.hpp"
#include "core/errors.hpp"
#include "core/shape.hpp"
#include "core/utility.hpp"
#include "formats/image.hpp"
#include "formats/npy.hpp"
#include "formats/text.hpp"
#include "inspect/trace.hpp"
#include "measure/clock.hpp"

#include <clarion/tiling.hpp>

#include <cstdio>

namespace clarion::cli {
namespace {

/// Progress would disturb the timing of a shorter run.
constexpr double long_run_seconds = 1;

void run_timed(const Program& program, Network& network) {
    const auto run = [&](bool shows_progress) {
        // A loop reports no progress, so Ctrl-C must keep its usual effect there.
        if (!shows_progress || program.blocks()) return network.run();
        run_interruptibly([&](const Progress& progress) { network.run(progress); });
    };
    const double first =
        time_of([&] { run(true); });  // Drivers finish building a kernel at its first launch.
    double second = time_of([&] { run(first > long_run_seconds); });
    if (first > long_run_seconds && second < long_run_seconds) second = time_of([&] { run(false); });
    fmt::print("Ran in {:.3f} ms\n", second * 1e3);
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

using Results = std::vector<std::pair<std::string, Tensor>>;

Results run_whole(const ModelOptions& options, Job& job, TraceOptions trace) {
    if (trace.level == 0) trace.level = trace_level_from_environment();
    trace.folder = std::filesystem::path(options.output_folder) / "trace";
    const bool is_traced = trace.level > 0 || trace.stop_at_non_finite || trace.repeats > 0;
    if (is_traced) job.compile_options.disabled_optimizations.insert("chain");

    const Engine engine = open_announced_engine(options);
    const Stopwatch compilation;
    const Program program(engine, job.topology, job.compile_options);
    fmt::print("Compiled in {:.2f} s\n", compilation.seconds());

    Network network = instantiate(engine, program, job);
    is_traced ? run_traced(network, trace) : run_timed(program, network);
    return map(program.outputs(),
               [&](const Port& port) { return std::pair(port.name, network.output(port.name).read()); });
}

Results run_tiled(ModelOptions options, Job& job, const RunArguments& arguments) {
    std::vector<Engine> engines{open_announced_engine(options)};
    for (const std::string& device : arguments.further_devices) {
        options.device = device;
        engines.push_back(open_announced_engine(options));
    }
    for (const auto& [name, tensor] : job.inputs) job.compile_options.shapes[name] = tensor.type().shape;
    const Stopwatch compilation;
    TiledNetwork network(engines, job.topology, arguments.memory_limit.value(), job.compile_options);
    fmt::print("Compiled in {:.2f} s, for {} tiles\n", compilation.seconds(), network.tile_count());
    std::fflush(stdout);

    const auto inputs = map(network.inputs(), [&](const Port& port) {
        require(job.inputs.contains(port.name), "the input '{}' is not set", port.name);
        Tensor& tensor = job.inputs.at(port.name);
        return (tensor = tensor.convert(port.type.element)).bytes();
    });
    auto outputs = map(network.outputs(), [](const Port& port) {
        return std::vector<std::byte>(byte_count(port.type).value());
    });
    const Stopwatch running;
    run_interruptibly(
        [&](const Progress& progress) { network.run(inputs, {outputs.begin(), outputs.end()}, progress); });
    fmt::print("Ran in {:.3f} ms\n", running.seconds() * 1e3);
    for (const Engine& engine : engines)
        fmt::print("Peak memory on {}: {} bytes\n", engine.device().name, engine.statistics().peak_bytes);

    Results results;
    for (const auto& [name, type] : network.outputs())
        results.emplace_back(name, Tensor(type, std::move(outputs[results.size()])));
    return results;
}

}  // namespace

void run_model(const ModelOptions& options, const RunArguments& arguments) {
    Job job = load_job(options);
    require_inputs(job);
    pin_input_shapes(job);
    const Results results = arguments.memory_limit ? run_tiled(options, job, arguments)
                                                   : run_whole(options, job, arguments.trace);

    make_folder(options.output_folder);
    for (std::size_t index = 0; const auto& [name, tensor] : results) {
        auto file = std::filesystem::path(options.output_folder) / fmt::format("output_{}.npy", index++);
        write_npy(file, tensor);
        fmt::print("Output '{}' {}: {}\n", name, tensor.type(), file.string());
        if (!arguments.writes_png) continue;
        const bool is_written = is_image(tensor.type().shape);
        if (is_written) write_png(file.replace_extension(".png"), tensor);
        fmt::print("Output '{}' as an image: {}\n", name,
                   is_written ? file.string() : "none, since its shape is no image's");
    }
}

}  // namespace clarion::cli
