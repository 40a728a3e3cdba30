#pragma once

#include <clarion/program.hpp>

namespace clarion {

/// The names of the nodes that `CompileOptions::kept_in_f32` means. Each of its entries is the name of a node
/// or a tensor or, if there is none such, a shell's pattern for them. Throws for one that matches nothing.
std::set<std::string> kept_nodes(const Topology& topology, const CompileOptions& options);

}  // namespace clarion
