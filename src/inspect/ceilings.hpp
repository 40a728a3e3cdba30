#pragma once

// OpenCL reports no peak rates, so they are measured, with Clarion's own best kernels.

#include <clarion/engine.hpp>

namespace clarion {

/// The bytes that a copy too large for any cache reads and writes in a second.
double measure_bandwidth_ceiling(const Engine& engine);

/// The operations of a large matmul in a second.
double measure_operation_ceiling(const Engine& engine, ElementType element);

}  // namespace clarion
