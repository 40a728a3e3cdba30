#pragma once

#include "bench/result.hpp"

#include <filesystem>

namespace clarion::bench {

/// A table for each device, with the figures that have headings.
std::string markdown_report(const std::vector<Result>& results);
/// A row for each result and a column for each tag, in the units' base.
std::string csv_report(const std::vector<Result>& results);
std::string json_report(const std::vector<Result>& results);

/// A result as a JSON report holds it.
struct SavedResult {
    std::string benchmark;
    std::string axes;
    std::string device;
    /// By tag.
    std::map<std::string, double> figures;
};

/// Leaves out the results that were skipped.
std::vector<SavedResult> read_json_report(const std::filesystem::path& path);

}  // namespace clarion::bench
