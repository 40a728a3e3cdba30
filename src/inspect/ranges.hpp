#pragma once

#include "core/topology.hpp"

#include <functional>

namespace clarion {

/// Runs a topology in f32, and gives the values of the named nodes.
using Evaluate = std::function<std::vector<Tensor>(const Topology&, const std::vector<std::string>& names)>;

/// The names of the nodes that must stay in f32 for one run's values to fit f16, in order: those whose
/// results overflow it or all but vanish in it, and the contractions that would round those results.
std::vector<std::string> nodes_beyond_f16(const Topology& topology, const Evaluate& evaluate);

}  // namespace clarion
