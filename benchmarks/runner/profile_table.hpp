#pragma once

#include "runtime/profile.hpp"

namespace clarion::cli {

/// A row for each launch, in order, and a last one for their total.
std::string profile_table(std::vector<LaunchTime> launches);

}  // namespace clarion::cli
