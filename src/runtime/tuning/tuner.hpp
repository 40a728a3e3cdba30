#pragma once

#include "runtime/engine.hpp"

#include <clarion/program.hpp>

#include <functional>

namespace clarion {

/// One offer for one node, after it has run.
struct TrialReport {
    std::string node;
    std::string problem;
    std::string label;
    double estimated_seconds = 0;
    /// Empty if the kernel failed to build, or gave a wrong result.
    std::optional<double> seconds;
};

struct TuningOptions {
    /// One round of trials runs in any case, and further ones while they fit into this time.
    double seconds = 60;
    std::function<void(const TrialReport&)> on_trial;
};

struct TuningSummary {
    std::size_t problems = 0;
    std::size_t trials = 0;
    std::size_t dropped = 0;
    /// Summed over the nodes that had a choice, each measured alone.
    double seconds_before = 0;
    double seconds_after = 0;
};

/// Measures the offers for each node, and stores the fastest for later programs on this device and driver.
TuningSummary tune(const std::shared_ptr<Engine::Impl>& engine, const Topology& topology,
                   const CompileOptions& compile_options, const TuningOptions& options);

}  // namespace clarion
