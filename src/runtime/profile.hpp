#pragma once

#include <clarion/network.hpp>

namespace clarion {

struct LaunchTime {
    double seconds = 0;
    /// The arithmetic that the launch must do, and the bytes that it must read and write.
    double operations = 0;
    double bytes = 0;
};

/// Runs the instances of one segment several times, and gives each one's median time on the device. They are
/// bound, and their queue is idle.
std::vector<LaunchTime> time_instances(const Network::Impl& running);

}  // namespace clarion
