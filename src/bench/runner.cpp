#include "bench/runner.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "inspect/ceilings.hpp"
#include "inspect/device_timer.hpp"
#include "inspect/values.hpp"
#include "runtime/network.hpp"

#include <cmath>

namespace clarion::bench {
namespace {

using Inputs = std::map<std::string, Tensor>;

/// A network with inputs of its own.
class Worker {
public:
    Worker(const Engine& engine, const Program& program, const Inputs& inputs)
        : network(program), program_(program) {
        for (const Port& port : program.inputs()) {
            const Tensor tensor = inputs.at(port.name).convert(port.type.element);
            network.set_input(port.name, inputs_.emplace_back(tensor, engine.upload(tensor)).second);
        }
    }

    void run_from_host_to_host() {
        for (const auto& [tensor, memory] : inputs_) memory.write(tensor);
        network.execute().wait();
        for (const Port& port : program_.outputs()) network.output(port.name).read();
    }

    Network network;

private:
    const Program& program_;
    std::vector<std::pair<Tensor, Memory>> inputs_;
};

Program compile_for(Result& result, const Engine& engine, const Topology& topology,
                    const CompileOptions& options) {
    const Stopwatch stopwatch;
    Program program(engine, topology, options);
    result.compile_seconds = stopwatch.seconds();
    for (const NodeInfo& node : program.nodes())
        if (!contains(result.kernels, node.kernel)) result.kernels.push_back(node.kernel);
    return program;
}

void time_on_device(Result& result, Network& network, const Method& method) {
    // Drivers finish building a kernel at its first launch, which the skip time must not see.
    if (method.rules.run_once)
        network.impl().bind();
    else
        network.execute().wait();
    network.impl().queue().finish();

    DeviceTimer timer(network.impl().program().engine->device,
                      method.is_gated ? DeviceTimer::Gate::on : DeviceTimer::Gate::off);
    const Instances instances = network.impl().instances();
    const auto keep = [&](std::optional<Measurement>& place, const Measurement& measurement) {
        if (measurement.stop == Stop::skipped)
            result.skipped = "faster than the skip time";
        else
            place = measurement;
    };
    StoppingRules rules = method.rules;
    if (method.takes_cold_samples) {
        keep(result.cold, timer.cold(instances, rules));
        if (!result.cold || rules.run_once) return;
        rules.skip_seconds = 0;
    }
    if (method.takes_batches) keep(result.batch, timer.batched(instances, rules));
}

/// Keeps every network busy, and gives the time for each run.
Measurement time_overlapped(std::vector<Worker>& workers, const StoppingRules& rules) {
    const auto rounds = [&](std::int64_t count) {
        const Stopwatch stopwatch;
        std::vector<std::optional<Event>> running(workers.size());
        for (std::size_t run = 0; run < (count + 1) * workers.size(); ++run) {
            std::optional<Event>& event = running[run % workers.size()];
            if (event) event->wait();
            if (run < count * workers.size()) event = workers[run % workers.size()].network.execute();
        }
        return stopwatch.seconds() / workers.size();
    };
    constexpr std::int64_t most_rounds = 1000;
    return measure_batches(rounds, most_rounds, rules);
}

}  // namespace

Topology topology_of(const Problem& problem) {
    const bool is_image = problem.driver == Driver::conv || problem.driver == Driver::pool;
    const Integers order = channels_last(is_image ? problem.operands[0].shape.size() : 2);
    Topology topology;
    std::vector<Value> operands;
    for (const auto& [shape, is_weight] : problem.operands) {
        const std::string name = fmt::format("operand{}", operands.size());
        if (is_weight) {
            const double depth = std::max(problem.work.operations / problem.work.elements, 1.0);
            const Tensor weights =
                seeded_tensor({problem.element, shape}, operands.size(), 1 / std::sqrt(depth));
            operands.push_back(topology.add(name, Constant{weights}));
        } else if (is_image) {
            const Value stored = topology.add(name, Input{problem.element, pick(shape, order)});
            operands.push_back(topology.add("", Permute{inverse_permutation(order)}, {stored}));
        } else {
            operands.push_back(topology.add(name, Input{problem.element, shape}));
        }
    }
    const Value result = topology.add(std::string(name_of(problem.driver)), problem.primitive, operands);
    topology.add_output("output", is_image ? topology.add("", Permute{order}, {result}) : result);
    return topology;
}

Result Runner::run(const Problem& problem, CompileOptions options) {
    Result result{.problem = problem, .work = problem.work};
    const std::string kernel = problem.state.text("kernel", "auto");
    if (kernel != "auto") options.forced_kernels = {kernel};
    const Program program = compile_for(result, engine_, topology_of(problem), options);
    if (kernel != "auto" && !contains(result.kernels, kernel.substr(0, kernel.find(' ')))) {
        result.skipped = kernel + " does not run this primitive";
        for (const NodeInfo& node : program.nodes())
            if (node.declined.contains(kernel)) result.skipped = node.declined.at(kernel);
        result.kernels.clear();
        return result;
    }

    Network network(program);
    for (std::uint64_t seed = 0; const Port& port : program.inputs())
        network.set_input(port.name,
                          engine_.upload(seeded_tensor(port.type, seed++, 1, zeros_of(problem.state))));
    time_on_device(result, network, method_);
    if (!peak_bandwidth_ && !method_.rules.run_once && result.skipped.empty())
        peak_bandwidth_ = measure_bandwidth_ceiling(engine_);
    result.peak_bandwidth = peak_bandwidth_.value_or(0);
    return result;
}

Result Runner::run(const Topology& model, const CompileOptions& options, const Inputs& inputs) const {
    Result result;
    const Program program = compile_for(result, engine_, model, options);
    std::vector<Worker> workers;
    Network& network = workers.emplace_back(engine_, program, inputs).network;
    // Where the host steps in between segments, only its own clock sees a whole run.
    if (!program.blocks()) {
        time_on_device(result, network, method_);
        for (const PrimitiveInstance& instance : network.impl().instances())
            result.work.operations +=
                instance.step().selected.plan.operations.substitute(network.impl().bindings()).value();
        if (!result.skipped.empty() || method_.rules.run_once) return result;
    }

    StoppingRules rules = method_.rules;
    rules.skip_seconds = 0;
    result.latency = measure([&] { return time_of([&] { network.execute().wait(); }); }, rules);
    if (rules.run_once) return result;
    result.host_to_host =
        measure([&] { return time_of([&] { workers[0].run_from_host_to_host(); }); }, rules);
    while (workers.size() < method_.networks_in_flight) workers.emplace_back(engine_, program, inputs);
    result.overlapped = time_overlapped(workers, rules);
    return result;
}

}  // namespace clarion::bench
