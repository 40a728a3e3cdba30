#pragma once

#include <string>

namespace clarion {

/// An output whose rank only a run can tell is declared with its highest rank, by axes of size 1 in front.
/// The topology then has an integer of this name, which says how many of the last axes the caller is to see.
inline std::string name_of_rank(const std::string& output) { return "(the rank of " + output + ")"; }

}  // namespace clarion
