#pragma once

#include "cli/common/model_options.hpp"

namespace clarion::cli {

struct BenchmarkOptions {
    ModelOptions model;
    bool host_to_host = false;
    /// Above 0, so many threads also serve requests from host to host, in the model's own types.
    int threads = 0;
    bool profile = false;
    double tuning_seconds = 0;
    /// Lets a driver script compile many models at once, and then time them one at a time.
    bool wait = false;
};

/// Writes the outputs of one run, times further runs, writes the outputs of the last one to the subfolder
/// "last", and prints the figures as one line of JSON.
void run_benchmark(const BenchmarkOptions& options);

}  // namespace clarion::cli
