#pragma once

// The small topologies with which a device tests itself.

#include <clarion/network.hpp>

namespace clarion {

struct DeviceTrial {
    /// Gives a network of the topology its inputs.
    void feed(const Engine& engine, Network& network) const;

    std::string name;
    Topology topology;
    std::map<std::string, Tensor> inputs;
};

/// One for each family of kernels, at sizes that fit no tile.
std::vector<DeviceTrial> awkward_trials();
/// The kinds of node that models spend their time on, each named for its kind, and large enough to fill the
/// device.
DeviceTrial large_trial(bool is_cpu);

}  // namespace clarion
