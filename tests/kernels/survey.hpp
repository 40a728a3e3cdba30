#pragma once

// What the selector makes of the graph tests' graphs on a device that need not be here.

#include "kernel_selector/plan.hpp"

namespace clarion::testing {

struct SurveyedPlan {
    /// The graph, the kernel and its parameters.
    std::string origin;
    KernelPlan plan;
};

/// In each precision: every plan that is taken, and each candidate's cheapest and dearest offer for each
/// node.
std::vector<SurveyedPlan> survey_plans(const DeviceProfile& device);

}  // namespace clarion::testing
