#pragma once

#include "runtime/engine.hpp"

namespace clarion {

/// Why the matrix unit of an Intel or AMD GPU should not be used, or nothing. Its kernels must match the
/// plain ones at awkward sizes, and beat the portable ones. The verdict is kept in the cache folder.
std::string fault_of_matrix_unit(const std::shared_ptr<Engine::Impl>& engine, const DeviceProfile& claimed);

}  // namespace clarion
