#include "cli/commands.hpp"
#include "cli/common/job.hpp"
#include "formats/table.hpp"
#include "measure/clock.hpp"
#include "runtime/settled_sizes.hpp"
#include "runtime/tuning/tuner.hpp"

#include <fmt/core.h>

namespace clarion::cli {
namespace {

/// Of a model that the host must step into, only the segments with constant shapes can be tuned.
std::vector<Segment> tunable_segments(const Engine& engine, const Job& job) {
    std::optional<Segmentation> cut = settle_and_cut(engine.impl(), job.topology, job.compile_options);
    if (!cut) return {{job.topology, job.compile_options}};
    std::vector<Segment> segments = std::move(cut->earlier);
    segments.push_back(std::move(cut->last));
    std::erase_if(segments, [](const Segment& segment) {
        return segment.options.shapes.size() < segment.topology.inputs().size();
    });
    return segments;
}

}  // namespace

void tune_model(const ModelOptions& options, double seconds) {
    Job job = load_job(options);
    pin_input_shapes(job);
    const Engine engine = open_announced_engine(options);

    const Stopwatch stopwatch;
    const auto report = [&](const TrialReport& trial) {
        fmt::print(stderr, "[{:5.1f} s] '{}' by {}: {}\n", stopwatch.seconds(), trial.node, trial.label,
                   trial.seconds ? with_prefix(*trial.seconds, "s") : "dropped");
    };
    TuningSummary summary;
    for (const auto& [topology, compile_options] : tunable_segments(engine, job)) {
        const TuningSummary part = tune(engine.impl(), topology, compile_options,
                                        {.seconds = seconds - stopwatch.seconds(), .on_trial = report});
        summary.problems += part.problems;
        summary.trials += part.trials;
        summary.dropped += part.dropped;
        summary.seconds_before += part.seconds_before;
        summary.seconds_after += part.seconds_after;
    }
    if (summary.problems == 0) return fmt::print("No node has constant shapes and a choice of kernels\n");
    fmt::print("Problems: {}\nTrials: {}, of which {} failed to build or were wrong\n"
               "The tuned nodes, each alone, took {} and now take {}\n",
               summary.problems, summary.trials, summary.dropped, with_prefix(summary.seconds_before, "s"),
               with_prefix(summary.seconds_after, "s"));
}

}  // namespace clarion::cli
