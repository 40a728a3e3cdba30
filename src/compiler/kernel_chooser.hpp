#pragma once

#include "compiler/compiler.hpp"

namespace clarion {

/// Takes one offer for each distinct problem: a forced one, or else the tuned one, or else the cheapest.
class KernelChooser {
public:
    KernelChooser(const Target& target, const CompileOptions& options) : target_(target), options_(options) {}

    /// True if a run of these problems would spend its time on launches, and the device has megakernels.
    bool wants_megakernel(const std::vector<Problem>& problems);
    /// False for a problem that is better off with a launch, and kernels, of its own.
    bool suits_megakernel(const Problem& problem);

    const SelectedKernel& choose(const Problem& problem);
    /// The same among the offers that `accepts` approves of.
    std::optional<SelectedKernel> choose(const Problem& problem,
                                         const std::function<bool(const SelectedKernel&)>& accepts) const;

private:
    /// The time of a problem, as far as that speaks against making it a stage.
    double estimate(const Problem& problem);

    const Target& target_;
    const CompileOptions& options_;
    /// By `problem_key`.
    std::map<std::string, double> estimates_;
    std::map<std::string, SelectedKernel> chosen_;
};

}  // namespace clarion
