#include "runtime/fallback.hpp"

#include "core/errors.hpp"

#include <algorithm>
#include <bit>

namespace clarion {
namespace {

/// For each entry point, the first node that needs it.
std::map<std::string, NodeInfo> first_users(const CompiledProgram& program) {
    std::map<std::string, NodeInfo> users;
    for (const auto* steps : {&program.steps, &program.preparation.steps})
        for (const Step& step : *steps)
            users.try_emplace(program.kernels[step.kernel].entry_point, step.selected.info);
    return users;
}

/// Narrows what the next compilation may do, and says how. Empty if there is no other way to run the node.
///
/// A driver that refuses a kernel for one shape is likely to for others, so it is given up for all nodes.
std::string give_way(const RefusedKernel& refusal, const NodeInfo& node, DeviceProfile& device,
                     CompileOptions& options) {
    const auto is_this = [&](const std::string& label) {
        return label.substr(0, label.find(' ')) == node.kernel;
    };
    if (node.kernel == "chain")
        return options.disabled_optimizations.insert("chain").second ? "without chains" : "";
    if (refusal.most_items > 0 && refusal.most_items < device.max_items) {
        device.max_items = std::bit_floor<std::uint64_t>(refusal.most_items);
        return fmt::format("with work-groups of at most {} items", device.max_items);
    }
    if (std::ranges::any_of(options.forced_kernels, is_this)) return "";
    device.refused_kernels.push_back(node.kernel);
    return "without " + node.kernel;
}

}  // namespace

std::shared_ptr<Program::Impl> build_program(const std::shared_ptr<Engine::Impl>& engine,
                                             const Topology& topology, CompileOptions options,
                                             const std::shared_ptr<Weights>& weights) {
    Target target = target_of(engine, options);
    target.weights = &weights->index;
    CompiledProgram compiled = compile(topology, target, options);
    while (true) {
        const std::map<std::string, NodeInfo> users = first_users(compiled);
        try {
            return std::make_shared<Program::Impl>(engine, target.device, std::move(compiled), options,
                                                   weights);
        } catch (const RefusedKernel& refusal) {
            const NodeInfo& node = users.at(refusal.entry_point);
            const auto failure = [&] {
                return Error(refusal.code(), refusal.what(), node.name, refusal.log());
            };
            const std::string remedy = give_way(refusal, node, target.device, options);
            if (remedy.empty()) throw failure();
            try {
                compiled = compile(topology, target, options);
            } catch (const Error&) {
                throw failure();  // It was the last kernel for some node, and its log is what helps.
            }
            if (engine->options.on_warning)
                engine->options.on_warning(fmt::format("{}; going on {}", failure().what(), remedy));
        }
    }
}

}  // namespace clarion
