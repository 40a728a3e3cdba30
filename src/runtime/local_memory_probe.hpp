#pragma once

#include "device/device.hpp"

namespace clarion {

/// True if a work-group has been seen to use so much local memory, whatever the driver reports. The verdict
/// is kept in the cache folder.
bool grants_local_bytes(const Device& device, const EngineOptions& options, std::int64_t bytes);

}  // namespace clarion
