#pragma once

#include "bench/problem.hpp"

#include <filesystem>

namespace clarion::bench {

/// The axes that have an option of their own, so that --dt=f16 is short for --axis=dt=f16.
constexpr std::array<std::string_view, 6> axis_options{"dt", "mb", "alg", "dir", "kernel", "zeros"};

/// What the options so far say of the descriptors that follow.
struct Settings {
    std::optional<Driver> driver;
    std::vector<Axis> axes;
};

/// Reads descriptors and the options before them, in benchdnn's manner. Each case is known to expand.
std::vector<Case> read_batch_file(const std::filesystem::path& path, const Settings& settings);

}  // namespace clarion::bench
