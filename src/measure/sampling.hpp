#pragma once

// Repeats a trial until its time is known well enough. A trial times itself, on the host or on the device.

#include "measure/clock.hpp"
#include "measure/samples.hpp"

#include <string_view>

namespace clarion {

/// Sampling ends when the first three rules all hold, or at the timeout.
struct StoppingRules {
    std::int64_t min_samples = 10;
    /// The least sum of the trials' own times.
    double min_seconds = 0.2;
    /// The highest `Samples::noise`, or infinity for any. Higher noise that has stopped changing passes too.
    double max_noise = 0.005;
    /// By the clock, so what a trial does around its timed part counts.
    double timeout_seconds = 5;

    /// Takes one sample and no warm-up, for a run under an outside profiler.
    bool run_once = false;
    /// Takes no sample if the warm-up is faster than this.
    double skip_seconds = 0;
};

enum class Stop { converged, noise_settled, timed_out, ran_once, skipped };

std::string_view name_of(Stop stop);

struct Measurement {
    /// Seconds for one run. Empty only if the trial was skipped.
    Samples samples;
    Stop stop = Stop::converged;
};

/// `trial` does one run and gives its seconds. Its first call is a warm-up.
Measurement measure(const std::function<double()>& trial, const StoppingRules& rules = {},
                    const Clock& clock = steady_seconds);

/// `batch` does the given number of runs back to back and gives their seconds in all. Each batch is one
/// sample, and is sized so that the fewest samples fill the least time, up to `largest_batch` runs.
Measurement measure_batches(const std::function<double(std::int64_t)>& batch, std::int64_t largest_batch,
                            const StoppingRules& rules = {}, const Clock& clock = steady_seconds);

}  // namespace clarion
