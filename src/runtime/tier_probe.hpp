#pragma once

#include "runtime/engine.hpp"

namespace clarion {

/// What has run on no GPU of the kind that claims it, and so has to earn its place on the user's.
enum class Tier { matrix_unit, f16_pairs, shuffles };

constexpr std::string_view no_faster = "it was no faster than the portable kernel";

/// Empty if the tier matches the plain kernels at awkward sizes, and beats the device's profile `without` it.
/// The verdict is kept in the cache folder.
std::string fault_of_tier(const std::shared_ptr<Engine::Impl>& engine, Tier tier, const DeviceProfile& with,
                          const DeviceProfile& without);

}  // namespace clarion
