#pragma once

#include "core/errors.hpp"
#include "core/utility.hpp"

#include <clarion/topology.hpp>

namespace clarion {

/// The index of a port. `role` is "input" or "output", for the error that lists the names.
inline std::size_t find_port(const std::vector<Port>& ports, std::string_view role, const std::string& name) {
    const auto found = std::ranges::find(ports, name, &Port::name);
    if (found == ports.end())
        fail(ErrorCode::invalid_argument, "no {} is named '{}'; there are: {}", role, name,
             join(map(ports, [](const Port& port) { return "'" + port.name + "'"; })));
    return found - ports.begin();
}

}  // namespace clarion
