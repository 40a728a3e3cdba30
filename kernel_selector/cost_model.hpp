#pragma once

// Turns work into time on a device. An estimate only ranks the offers for one node, so proportions matter
// and absolute values hardly do. What belongs to the device is in its profile; the constants here and beside
// each candidate belong to the kernels. Those called fitted were chosen to rank timings on an H200 rightly.

#include "kernel_selector/plan.hpp"

namespace clarion {

/// For cycles of one compute unit.
double seconds_of_cycles(const DeviceProfile& device, double cycles);
/// For f32 operations, and bytes of global memory, that are spread over the whole device.
double seconds_of_operations(const DeviceProfile& device, double operations);
double seconds_of_bytes(const DeviceProfile& device, double bytes);

/// The bytes to read each of the problem's inputs, in these layouts, and write its outputs once.
double traffic_bytes(const Problem& problem, const std::vector<Layout>& inputs,
                     const std::function<double(const Dimension&)>& value_of);
/// The time for those, at typical sizes.
double memory_seconds(const Problem& problem);
/// The time for `items` work-items that each make `loads` dependent loads, and the problem's traffic.
double streaming_seconds(const Problem& problem, double items, double loads);

/// What one warp spends on the epilogue for one sum in each lane.
double epilogue_cycles(const Problem& problem);

/// How many of so many work-groups the busiest compute unit gets.
double groups_per_unit(const DeviceProfile& device, const Dimension& groups);

}  // namespace clarion
