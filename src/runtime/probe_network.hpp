#pragma once

#include "runtime/network.hpp"

namespace clarion {

using NamedTensors = std::map<std::string, Tensor>;

/// A network for a profile that has yet to be confirmed. Nothing stands in for a kernel that the driver
/// refuses.
class ProbeNetwork {
public:
    ProbeNetwork(const std::shared_ptr<Engine::Impl>& engine, const DeviceProfile& profile,
                 CompiledProgram program, const NamedTensors& inputs);

    void run() { network_.execute({}).wait(); }
    /// Of the last run.
    Tensor output(const std::string& name) const;

private:
    Network::Impl network_;
};

}  // namespace clarion
