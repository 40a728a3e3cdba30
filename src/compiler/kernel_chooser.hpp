#pragma once

#include "compiler/compiler.hpp"

namespace clarion {

/// Takes one offer for each distinct problem: a forced one, or else the tuned one, or else the cheapest.
class KernelChooser {
public:
    KernelChooser(const Target& target, const CompileOptions& options) : target_(target), options_(options) {}

    Problem problem_of(const Node& node) const;

    /// Decides, and says, whether a run of these problems would spend its time on launches, on a device that
    /// has megakernels. If not, the briefest nodes may still become stages.
    bool decide_on_megakernel(const std::vector<Problem>& problems);
    /// Makes the problem a stage if there is a megakernel, unless it is better off with a launch, and
    /// kernels, of its own.
    Problem placed(Problem problem);
    /// What it then adds to a run. Infinite if no kernel takes it.
    double seconds_in_run(const Problem& problem);
    /// True if it then takes a kernel that the caller has named.
    bool is_forced(const Problem& problem);

    const SelectedKernel& choose(const Problem& problem);
    /// The same among the offers that `accepts` approves of.
    std::optional<SelectedKernel> choose(const Problem& problem,
                                         const std::function<bool(const SelectedKernel&)>& accepts) const;

private:
    /// Which nodes become stages.
    enum class Stages { none, brief, most };

    double launch_cost() const;
    /// The time of a problem, as far as that speaks against making it a stage.
    double estimate(const Problem& problem);

    const Target& target_;
    const CompileOptions& options_;
    Stages stages_ = Stages::none;
    /// By `problem_key`.
    std::map<std::string, double> estimates_;
    std::map<std::string, SelectedKernel> chosen_;
};

}  // namespace clarion
