#pragma once

#include "compiler/compiled_program.hpp"

namespace clarion {

/// The label of the offer to take, by `problem_key`.
using KernelChoices = std::map<std::string, std::string>;

/// What a program is compiled for.
struct Target {
    DeviceProfile device;
    /// What tuning found on that device.
    KernelChoices tuned;
    /// What it holds of the model's weights already, if anything.
    const WeightIndex* weights = nullptr;
};

/// Sees the graph after each pass that ran.
using PassObserver = std::function<void(std::string_view pass, const Graph& graph)>;

CompiledProgram compile(const Topology& topology, const Target& target, const CompileOptions& options,
                        const PassObserver& observer = {});

/// Compiles a program's outline for values of all its symbols. The result has the same ports, and reads only
/// the weights that the target holds.
CompiledProgram compile_pinned(const Outline& outline, const Bindings& bindings, const Target& target,
                               const CompileOptions& options);

/// The same, but the symbols stay: the result is fastest near these values, and serves all that pass its
/// guards.
CompiledProgram compile_fitted(const Outline& outline, const Bindings& bindings, const Target& target,
                               const CompileOptions& options);

/// In the order in which they run.
std::vector<std::string> list_optimizations();

}  // namespace clarion
