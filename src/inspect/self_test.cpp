#include "inspect/self_test.hpp"

#include "core/utility.hpp"
#include "inspect/difference.hpp"
#include "inspect/plain_build.hpp"
#include "inspect/trials.hpp"

#include <clarion/error.hpp>

namespace clarion {
namespace {

std::vector<Tensor> run(const Engine& engine, const Program& program, const DeviceTrial& trial) {
    Network network(program);
    trial.feed(engine, network);
    network.run();
    return map(program.outputs(), [&](const Port& port) { return network.output(port.name).read(); });
}

double tolerance_of(Precision precision) { return precision == Precision::model ? 1e-4 : 1e-2; }

/// The kernels that a program has taken, and those that only lost on cost.
void note_kernels(const Program& program, std::set<std::string>& taken, std::set<std::string>& rivals) {
    for (const NodeInfo& node : program.nodes()) {
        taken.insert(node.kernel);
        for (const auto& [kernel, reason] : node.declined)
            if (reason.starts_with("estimated at") && !kernel.ends_with("_plain")) rivals.insert(kernel);
    }
}

class TrialChecker {
public:
    TrialChecker(const Engine& engine, const DeviceTrial& trial,
                 const std::function<void(const KernelCheck&)>& report)
        : engine_(engine), trial_(trial), report_(report) {}

    void check_all() {
        CompileOptions plain = plain_build({});
        plain.forced_kernels.emplace_back("indexing");  // The plain kernel for integers.
        if (!check(plain)) return;
        for (const Precision precision : {Precision::model, Precision::f16}) {
            taken_ = rivals_ = {};
            CompileOptions options{.precision = precision};
            // Some kernels serve only a node that has a launch of its own.
            if (check(options) && has_megakernel_) {
                options.disabled_optimizations = {"chain"};
                check(options);
            }
            for (const std::string& kernel : std::set(rivals_)) {
                options.forced_kernels = {kernel};
                options.disabled_optimizations = {"chain"};
                if (!taken_.contains(kernel)) check(options);
            }
        }
    }

private:
    /// The first build gives the reference.
    bool check(CompileOptions options) {
        options.poison_memory = true;
        KernelCheck result{trial_.name, join(options.forced_kernels), options.precision};
        try {
            const Program program(engine_, trial_.topology, options);
            std::set<std::string> taken;
            note_kernels(program, taken, rivals_);
            taken_.insert(taken.begin(), taken.end());
            has_megakernel_ = program.launch_count() < program.nodes().size();
            result.kernel = join(taken) + (has_megakernel_ ? " in a chain" : "");
            const std::vector<Tensor> outputs = run(engine_, program, trial_);
            if (references_.empty()) references_ = outputs;
            for (std::size_t index = 0; index < outputs.size(); ++index)
                result.error = std::max(result.error, relative_error(outputs[index], references_[index]));
            if (result.error > tolerance_of(options.precision)) result.fault = "its result is wrong";
        } catch (const Error& error) {
            result.fault = error.log().empty() ? error.what() : error.what() + ("\n" + error.log());
        }
        report_(result);
        return result.fault.empty();
    }

    const Engine& engine_;
    const DeviceTrial& trial_;
    const std::function<void(const KernelCheck&)>& report_;
    std::vector<Tensor> references_;
    std::set<std::string> taken_;
    std::set<std::string> rivals_;
    /// Of the last build.
    bool has_megakernel_ = false;
};

}  // namespace

void check_kernels(const Engine& engine, const std::function<void(const KernelCheck&)>& report) {
    for (const DeviceTrial& trial : awkward_trials()) TrialChecker(engine, trial, report).check_all();
}

Profile measure_kernels(const Engine& engine) {
    const bool is_cpu = engine.device().kind == DeviceKind::cpu;
    DeviceTrial trial = large_trial(is_cpu);
    for (auto& input : trial.inputs)
        input.second = input.second.convert(is_cpu ? ElementType::f32 : ElementType::f16);
    Network network(Program(engine, trial.topology,
                            {.precision = is_cpu ? Precision::f32 : Precision::f16,
                             .convert_ports = true,
                             .disabled_optimizations = {"chain"}}));
    trial.feed(engine, network);
    return profile(engine, network);
}

}  // namespace clarion
