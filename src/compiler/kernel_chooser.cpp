#include "compiler/kernel_chooser.hpp"

#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "core/utility.hpp"
#include "kernel_selector/problem_key.hpp"
#include "kernel_selector/selector.hpp"

#include <cmath>

namespace clarion {
namespace {

/// A longer node loses more to a megakernel's small groups than its launch would cost. Fitted on an H200.
constexpr double longest_stage_seconds = 25e-6;
/// The same where most nodes keep their launches, so that a megakernel has only a few stages.
constexpr double brief_stage_seconds = 2.5e-6;
/// What the device takes beyond its estimate for a launch, and for a stage. Fitted on an H100.
constexpr double launch_gap_seconds = 1.5e-6;
constexpr double stage_gap_seconds = 0.5e-6;
/// Of a run, for which the device waits until the host has got ahead of it.
constexpr double notable_share = 0.02;

Problem as_stage(Problem problem) {
    problem.in_megakernel = true;
    return problem;
}

}  // namespace

Problem KernelChooser::problem_of(const Node& node) const {
    const bool packs = !options_.disabled_optimizations.contains("pack_weights");
    const auto layouts = map(node.outputs, std::mem_fn(&Result::layout));
    return {.operation = node.operation,
            .inputs = map(node.inputs, [](const Result* input) { return input->layout; }),
            .packable = map(node.inputs, [&](const Result* input) { return packs && input->is_constant(); }),
            .output = layouts.front(),
            .device = target_.device,
            .specialize = !node.is_constant,
            .further_outputs = {layouts.begin() + 1, layouts.end()},
            .layers = node.layers};
}

bool KernelChooser::decide_on_megakernel(const std::vector<Problem>& problems) {
    if (problems.size() < 2 || options_.disabled_optimizations.contains("chain") ||
        !target_.device.groups_may_wait)
        return false;
    stages_ = Stages::most;
    double host = 0, device = 0, idle = 0;
    for (const Problem& problem : problems) {
        idle = std::max(idle, host - device);
        host += target_.device.launch_seconds;
        device += estimate(placed(problem)) + launch_gap_seconds;
    }
    // Where nodes are longer than a launch on average, the host keeps ahead of the device. At twice that, the
    // launches of the briefest are too small a share to be worth more builds, unless they come first.
    const bool shares_briefest = device < 2 * host || idle > notable_share * device;
    stages_ = device < host ? Stages::most : shares_briefest ? Stages::brief : Stages::none;
    return stages_ == Stages::most;
}

Problem KernelChooser::placed(Problem problem) {
    if (stages_ == Stages::none || !problem.specialize) return problem;
    const double alone = estimate(problem);
    const double longest = stages_ == Stages::most ? longest_stage_seconds : brief_stage_seconds;
    // Not every kernel fits a stage, and the next best may be far slower.
    problem.in_megakernel = alone < longest && estimate(as_stage(problem)) < alone + launch_cost();
    return problem;
}

double KernelChooser::launch_cost() const {
    // A launch of its own also cuts a megakernel in two.
    return stages_ == Stages::most ? target_.device.launch_seconds : launch_gap_seconds;
}

double KernelChooser::seconds_in_run(const Problem& problem) {
    const Problem as_placed = placed(problem);
    return estimate(as_placed) + (as_placed.in_megakernel ? stage_gap_seconds : launch_cost());
}

bool KernelChooser::is_forced(const Problem& problem) try {
    if (options_.forced_kernels.empty()) return false;
    const NodeInfo& taken = choose(placed(problem)).info;
    return std::ranges::any_of(options_.forced_kernels, [&](const std::string& name) {
        return names_offer(name, taken.kernel, taken.parameters);
    });
} catch (const Error&) {
    return false;  // No kernel takes it.
}

const SelectedKernel& KernelChooser::choose(const Problem& problem) {
    const std::string key = problem_key(problem);
    if (!chosen_.contains(key)) chosen_.emplace(key, *choose(problem, {}));
    return chosen_.at(key);
}

std::optional<SelectedKernel>
KernelChooser::choose(const Problem& problem,
                      const std::function<bool(const SelectedKernel&)>& accepts) const {
    std::vector<std::string> preferred = options_.forced_kernels;
    if (const auto tuned = target_.tuned.find(problem_key(problem)); tuned != target_.tuned.end())
        preferred.push_back(tuned->second);
    const auto kept = std::make_shared<const Problem>(problem);
    const Selection selection = select_kernel(*kept, preferred);
    for (const auto& [kernel, offer] : selection.offers) {
        SelectedKernel selected{kept,
                                offer.plan(),
                                {.primitive = std::string(name_of(problem.operation.primitive)),
                                 .kernel = std::string(kernel),
                                 .parameters = offer.parameters,
                                 .declined = selection.declined}};
        if (!accepts || accepts(selected)) return selected;
    }
    return {};
}

double KernelChooser::estimate(const Problem& problem) {
    const auto [known, is_new] = estimates_.emplace(problem_key(problem), 0);
    if (!is_new) return known->second;
    try {
        const Offer best = select_kernel(problem, {}).offers.front().offer;
        known->second = best.wants_megakernel ? 0 : best.seconds;
    } catch (const Error&) {
        // Of a single node, `choose` will report it, with the node's name.
        known->second = INFINITY;
    }
    return known->second;
}

}  // namespace clarion
