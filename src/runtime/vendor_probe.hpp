#pragma once

#include "runtime/engine.hpp"

namespace clarion {

/// `claimed` without the vendor's features that do not build, or fail their probe, with this driver.
/// The engine's `on_warning` is told of each.
DeviceProfile probe_vendor_features(const std::shared_ptr<Engine::Impl>& engine, DeviceProfile claimed);

}  // namespace clarion
