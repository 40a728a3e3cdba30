#pragma once

#include <clarion/network.hpp>

namespace clarion {

struct LaunchTime {
    std::string name;
    std::string kernel;
    std::string parameters;
    double seconds = 0;
    /// The arithmetic that the launch must do, and the bytes that it must read and write.
    double operations = 0;
    double bytes = 0;
};

/// Runs a network whose inputs are set several times, and gives each launch's median time on the device.
std::vector<LaunchTime> time_launches(Network& network);
/// The same for the instances of one segment, which are bound, and whose queue is idle.
std::vector<LaunchTime> time_instances(const Network::Impl& running);

}  // namespace clarion
