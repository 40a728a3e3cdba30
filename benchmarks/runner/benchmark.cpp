#include "benchmarks/runner/benchmark.hpp"

#include "benchmarks/runner/profile_table.hpp"
#include "cli/common/job.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "measure/sampling.hpp"
#include "runtime/tuning/tuner.hpp"

#include <nlohmann/json.hpp>

#include <cmath>
#include <future>
#include <iostream>
#include <limits>

namespace clarion::cli {
namespace {

constexpr double warm_up_seconds = 0.1;

struct Timing {
    double median_ms;
    double enqueue_ms;
};

/// The copies that each run makes between the host and the device.
struct Transfers {
    std::vector<std::pair<Memory, Tensor>> inputs;
    std::vector<std::string> outputs;
};

Transfers bind_transfers(const Engine& engine, const Program& program, const Job& job, Network& network) {
    Transfers transfers;
    for (const Port& port : program.inputs()) {
        const Tensor value = job.inputs.at(port.name).convert(port.type.element);
        network.set_input(port.name, transfers.inputs.emplace_back(engine.upload(value), value).first);
    }
    for (const Port& port : program.outputs()) transfers.outputs.push_back(port.name);
    return transfers;
}

Timing time_runs(Network& network, const Transfers& transfers) {
    Samples enqueue;
    const auto run = [&] {
        const Stopwatch stopwatch;
        for (const auto& [memory, value] : transfers.inputs) memory.write(value);
        const Event done = network.execute();
        enqueue.add(stopwatch.milliseconds());
        done.wait();
        for (const std::string& name : transfers.outputs) network.output(name).read();
        return stopwatch.seconds();
    };
    for (const Stopwatch warm_up; warm_up.seconds() < warm_up_seconds;) run();
    const Measurement whole = measure(run, {.min_samples = 15, .min_seconds = 0.3, .max_noise = INFINITY});
    return {whole.samples.median() * 1e3, enqueue.median()};
}

/// The milliseconds for each request, where each thread has a network. All must give what `model` did.
double time_requests(const Program& program, const Job& job, const Network& model, int threads) {
    constexpr int requests = 1000;
    std::map<std::string, Tensor> expected;
    for (const Port& port : program.outputs()) expected[port.name] = model.output(port.name).read();
    const auto serve = [&](Network& network) {
        std::vector<std::byte> result;
        for (int request = 0; request < requests; ++request) {
            for (const auto& [name, value] : job.inputs)
                network.write_input(name, value.type(), value.bytes());
            network.execute();
            for (const auto& [name, value] : expected) {
                result.assign(value.bytes().size(), {});
                network.read_output(name, result);
                require(std::ranges::equal(result, value.bytes()), "a request gave another '{}'", name);
            }
        }
    };
    std::vector<Network> networks;
    for (int thread = 0; thread < threads; ++thread) networks.emplace_back(program);
    std::vector<std::future<void>> servers;
    const Stopwatch stopwatch;
    for (Network& network : networks)
        servers.push_back(std::async(std::launch::async, serve, std::ref(network)));
    for (std::future<void>& server : servers) server.get();
    return stopwatch.milliseconds() / (threads * requests);
}

/// Timed runs that wrote nothing would otherwise pass with the first run's results.
void spoil_outputs(const Program& program, const Network& network) {
    constexpr std::byte nan_in_any_float{0xff};
    for (const Port& port : program.outputs()) {
        const Memory output = network.output(port.name);
        output.write(std::vector(memory_bytes(output.type()), nan_in_any_float));
    }
}

std::map<std::string, int> count_kernels(const Program& program) {
    std::map<std::string, int> counts;
    for (const NodeInfo& node : program.nodes()) ++counts[node.kernel];
    return counts;
}

void tune_with_log(const Engine& engine, const Job& job, double seconds) {
    const auto log = [](const TrialReport& trial) {
        std::cerr << fmt::format("trial\t{}\t{:.2f}\t{:.2f}\t{}\t{}\n", trial.node,
                                 trial.seconds.value_or(NAN) * 1e6, trial.estimated_seconds * 1e6,
                                 trial.label, trial.problem);
    };
    tune(engine.impl(), job.topology, job.compile_options, {seconds, log});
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
    compile.convert_ports = options.threads == 0;

    const Engine engine = open_engine(options.model);
    if (options.tuning_seconds > 0) tune_with_log(engine, job, options.tuning_seconds);
    const Stopwatch compilation;
    const Program program(engine, job.topology, compile);
    const double compile_seconds = compilation.seconds();
    job.topology = {};  // The weights are on the device, and other benchmarks may be waiting for memory.

    Network network = instantiate(engine, program, job);
    network.execute().wait();
    const std::filesystem::path folder = options.model.output_folder;
    write_outputs(program, network, folder);

    spoil_outputs(program, network);
    if (options.wait) wait_for_turn();
    const Timing timing = time_runs(
        network, options.host_to_host ? bind_transfers(engine, program, job, network) : Transfers{});
    write_outputs(program, network, folder / "last");
    nlohmann::ordered_json report{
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
    if (options.threads > 0) report["request_ms"] = time_requests(program, job, network, options.threads);
    if (options.profile) {
        const Profile times = profile(engine, network);
        for (const Profile::Launch& launch : times.launches)
            report["profile"].push_back({{"node", launch.node},
                                         {"kernel", launch.kernel},
                                         {"seconds", launch.seconds},
                                         {"floor_seconds", floor_seconds(times, launch)}});
        const std::string table = profile_table(times);
        write_file(folder / "profile.txt", {std::as_bytes(std::span(table))});
    }
    std::cout << report << '\n' << std::flush;
    if (options.wait) std::cin.ignore(std::numeric_limits<std::streamsize>::max());
}

}  // namespace clarion::cli
