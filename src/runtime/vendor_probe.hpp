#pragma once

#include "runtime/engine.hpp"

namespace clarion {

/// The best of the card's tiers that builds, and gets a small matmul exactly right, with this driver.
TensorCores probe_tensor_cores(const std::shared_ptr<Engine::Impl>& engine);

}  // namespace clarion
