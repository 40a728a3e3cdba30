#pragma once

#include <clarion/topology.hpp>

#include <functional>

namespace clarion {

/// Given a wrong value, finds one that it depends on which is wrong although all its own inputs are right.
/// Inputs and constants are taken to be right. It asks about as few values as it can.
Value first_wrong_value(const Topology& topology, Value wrong, const std::function<bool(Value)>& is_wrong);

}  // namespace clarion
