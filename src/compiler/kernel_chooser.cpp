#include "compiler/kernel_chooser.hpp"

#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "kernel_selector/problem_key.hpp"
#include "kernel_selector/selector.hpp"

namespace clarion {
namespace {

/// A longer node loses more to a megakernel's small groups than its launch would cost. Fitted on an H200.
constexpr double longest_stage_seconds = 25e-6;

Problem as_stage(Problem problem) {
    problem.in_megakernel = true;
    return problem;
}

}  // namespace

bool KernelChooser::wants_megakernel(const std::vector<Problem>& problems) {
    if (options_.disabled_optimizations.contains("chain") || !target_.device.groups_may_wait) return false;
    double seconds = 0;
    for (const Problem& problem : problems)
        seconds += estimate(suits_megakernel(problem) ? as_stage(problem) : problem);
    // Where nodes are longer than a launch on average, the host keeps ahead of the device.
    return problems.size() > 1 &&
           seconds < static_cast<double>(problems.size()) * target_.device.launch_seconds;
}

bool KernelChooser::suits_megakernel(const Problem& problem) {
    // Not every kernel fits a stage, and the next best may be far slower.
    const double alone = estimate(problem);
    return alone < longest_stage_seconds &&
           estimate(as_stage(problem)) < alone + target_.device.launch_seconds;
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
        return 0;  // `choose` will report it, with the node's name.
    }
    return known->second;
}

}  // namespace clarion
