#include "benchmarks/runner/profile_table.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace clarion::cli {
namespace {

Profile::Launch total_of(const std::vector<Profile::Launch>& launches) {
    Profile::Launch total;
    total.node = fmt::format("total of {} launches", launches.size());
    for (const Profile::Launch& launch : launches) {
        total.seconds += launch.seconds;
        total.operations += launch.operations;
        total.bytes += launch.bytes;
    }
    return total;
}

}  // namespace

double floor_seconds(const Profile& profile, const Profile::Launch& launch) {
    return std::max(launch.operations / profile.operation_ceiling, launch.bytes / profile.bandwidth_ceiling);
}

std::string profile_table(const Profile& profile) {
    std::vector<Profile::Launch> launches = profile.launches;
    launches.push_back(total_of(launches));
    std::size_t kernel_width = std::string_view("kernel").size();
    std::size_t parameters_width = std::string_view("parameters").size();
    for (const Profile::Launch& launch : launches) {
        kernel_width = std::max(kernel_width, launch.kernel.size());
        parameters_width = std::max(parameters_width, launch.parameters.size());
    }

    std::string table = fmt::format("{:>10} {:>8} {:>7}  {:{}}  {:{}}  name\n", "us", "TFLOP/s", "GB/s",
                                    "kernel", kernel_width, "parameters", parameters_width);
    for (const Profile::Launch& launch : launches) {
        const double rate = launch.seconds > 0 ? 1 / launch.seconds : 0;
        table += fmt::format("{:10.1f} {:8.2f} {:7.0f}  {:{}}  {:{}}  {}\n", launch.seconds * 1e6,
                             launch.operations * rate / 1e12, launch.bytes * rate / 1e9, launch.kernel,
                             kernel_width, launch.parameters, parameters_width, launch.node);
    }
    return table;
}

}  // namespace clarion::cli
