#pragma once

#include "core/device_profile.hpp"

namespace clarion::testing {

/// Devices that need not be here, from their makers' published figures.
const std::map<std::string, DeviceProfile>& named_profiles();

}  // namespace clarion::testing
