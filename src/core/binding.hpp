#pragma once

// How the shapes that a caller gives for inputs turn into values for symbols, and names into outputs.

#include "core/shape.hpp"

#include <clarion/topology.hpp>

namespace clarion {

/// Binds each symbol that stands alone in `declared` and has no value yet.
void bind_symbols(const Shape& declared, const Shape& given, Bindings& bindings);

/// Throws unless `given` is the input's shape under the bindings, as far as they decide it.
void check_shape(const Port& input, const Shape& given, const Bindings& bindings);

/// The symbols that `CompileOptions::shapes` decides.
Bindings pin_symbols(const std::vector<Port>& inputs, const std::map<std::string, Shape>& shapes);

using NamedValues = std::vector<std::pair<std::string, Value>>;

/// The values that `CompileOptions::outputs` names, or else the topology's outputs.
NamedValues wanted_outputs(const Topology& topology, const std::vector<std::string>& names);

}  // namespace clarion
