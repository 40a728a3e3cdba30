#pragma once

// Both draw the JSON of a whole program.

#include "formats/json.hpp"

namespace clarion {

/// For Graphviz, without the constants.
std::string program_dot(const Json& program);

/// One page that needs no other file. `profile` may be null.
std::string program_html(const std::string& title, const Json& program, const Json& profile);

}  // namespace clarion
