#include "benchmarks/runner/benchmark.hpp"

#include "benchmarks/runner/profile_table.hpp"
#include "cli/common/job.hpp"
#include "cli/common/stopwatch.hpp"
#include "core/files.hpp"

#include <nlohmann/json.hpp>

#include <iostream>

namespace clarion::cli {
namespace {

constexpr double warm_up_seconds = 0.1;
constexpr double sampling_seconds = 0.3;
constexpr std::size_t fewest_samples = 5;

struct Timing {
    double median_ms;
    double enqueue_ms;
};

double median(std::vector<double> samples) {
    std::ranges::sort(samples);
    return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

Timing measure(Network& network) {
    for (const Stopwatch warm_up; warm_up.seconds() < warm_up_seconds;) network.execute().wait();
    std::vector<double> whole;
    std::vector<double> enqueue;
    for (const Stopwatch sampling; sampling.seconds() < sampling_seconds || whole.size() < fewest_samples;) {
        const Stopwatch run;
        const Event done = network.execute();
        enqueue.push_back(run.milliseconds());
        done.wait();
        whole.push_back(run.milliseconds());
    }
    return {median(whole), median(enqueue)};
}

std::map<std::string, int> count_kernels(const Program& program) {
    std::map<std::string, int> counts;
    for (const NodeInfo& node : program.nodes()) ++counts[node.kernel];
    return counts;
}

void wait_for_turn() {
    std::cout << "ready\n" << std::flush;
    std::string line;
    std::getline(std::cin, line);
}

}  // namespace

void run_benchmark(const BenchmarkOptions& options) {
    Job job = load_job(options.model);
    CompileOptions& compile = job.compile_options;
    compile.convert_ports = true;
    compile.disabled_optimizations = {options.disabled_optimizations.begin(),
                                      options.disabled_optimizations.end()};
    compile.forced_kernels = options.forced_kernels;
    compile.vendor_kernels = !options.no_vendor_kernels;

    const Engine engine({.device = options.model.device});
    const Stopwatch compilation;
    const Program program(engine, job.topology, compile);
    const double compile_seconds = compilation.seconds();
    job.topology =
        {};  // The weights are on the device now, and other benchmarks may be waiting beside this one.

    Network network = instantiate(engine, program, job);
    network.execute().wait();
    const std::filesystem::path folder = options.model.output_folder;
    write_outputs(program, network, folder);

    if (options.wait) wait_for_turn();
    const Timing timing = measure(network);
    const nlohmann::ordered_json report{
        {"device", engine.device().name},
        {"compile_seconds", compile_seconds},
        {"median_ms", timing.median_ms},
        {"enqueue_ms", timing.enqueue_ms},
        {"launches", program.launch_count()},
        {"arena_bytes", network.arena().bytes},
        {"live_bytes", network.arena().live_bytes},
        {"device_bytes", engine.statistics().allocated_bytes},
        {"kernels", count_kernels(program)},
    };
    if (options.profile) {
        const std::string table = profile_table(time_launches(network));
        write_file(folder / "profile.txt", {std::as_bytes(std::span(table))});
    }
    std::cout << report << '\n';
}

}  // namespace clarion::cli
