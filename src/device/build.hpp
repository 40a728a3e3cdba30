#pragma once

// One OpenCL program from a batch of kernels.

#include "device/kernel.hpp"

#include <span>

namespace clarion {

/// Kernels with the same build options.
using Batch = std::vector<const KernelCode*>;

/// Each kernel follows `prelude`, unless it stands alone.
ProgramHandle build_from_source(const Device& device, const std::string& prelude, const Batch& batch);
ProgramHandle build_from_binary(const Device& device, std::span<const std::byte> binary,
                                const std::string& options);
std::vector<std::byte> binary_of(const ProgramHandle& program);

}  // namespace clarion
