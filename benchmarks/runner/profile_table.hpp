#pragma once

#include <clarion/inspect.hpp>

namespace clarion::cli {

/// The longer of a launch's arithmetic and its traffic, at the device's ceilings.
double floor_seconds(const Profile& profile, const Profile::Launch& launch);

/// A row for each launch, in order, and a last one for their total.
std::string profile_table(const Profile& profile);

}  // namespace clarion::cli
