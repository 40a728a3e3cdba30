#pragma once

// What fits in a work-group, and how many groups fit on a compute unit.

#include "kernel_selector/plan.hpp"

namespace clarion {

/// The most that NVIDIA's cards give one work-item.
constexpr std::int64_t most_registers = 255;

/// The work-group size of kernels that need no particular one.
std::int64_t usual_items(const DeviceProfile& device);
/// That of kernels in which so many items, a power of two, share a row.
std::int64_t items_for_lanes(const DeviceProfile& device, std::int64_t lanes);
/// The widest vector worth using for this problem's output: 16 bytes on a GPU, a register on a CPU.
std::int64_t usual_width(const Problem& problem);

/// The local memory of a group that has a compute unit to itself.
std::int64_t most_local_bytes(const DeviceProfile& device);
/// How many groups fit on a compute unit at once. At most 1 where the unit's resources are unknown.
std::int64_t resident_groups(const DeviceProfile& device, std::int64_t items, std::int64_t registers,
                             std::int64_t local_bytes);

}  // namespace clarion
