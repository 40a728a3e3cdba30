#pragma once

#include "bench/reports.hpp"

namespace clarion::bench {

enum class Change { same, faster, slower, unknown, removed, added };

/// One mean time in two reports.
struct Difference {
    std::string benchmark;
    std::string axes;
    /// Such as "cold". Empty if only one report has the benchmark.
    std::string measurement;
    double before = 0;
    double after = 0;
    /// The larger of the two. Empty if either had too few samples.
    std::optional<double> noise;
    Change change = Change::unknown;
};

/// Pairs results by benchmark and axes, and by device unless the reports share none. A time has changed only
/// if it moved by more than the noise.
std::vector<Difference> compare(const std::vector<SavedResult>& before, std::vector<SavedResult> after);

std::string markdown_report(const std::vector<Difference>& differences);

}  // namespace clarion::bench
