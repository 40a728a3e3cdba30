#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace clarion {

/// The tensor-core instructions of an NVIDIA card. Each level includes those before it.
enum class TensorCores { none, mma_sync, wgmma };

/// All that the compiler knows of a device.
struct DeviceFacts {
    bool is_cpu = false;
    std::int64_t compute_units = 1;
    std::int64_t max_items = 256;
    std::int64_t local_bytes = 32 << 10;
    std::int64_t max_allocation = 1 << 30;
    /// Floats in one vector register.
    std::int64_t vector_width = 1;
    bool has_f64 = false;

    /// Anything but `none` also allows inline PTX in the other kernels.
    TensorCores tensor_cores = TensorCores::none;
    /// The local memory of one NVIDIA multiprocessor, which kernels may declare beyond `local_bytes`.
    std::int64_t unit_local_bytes = 0;

    /// The candidates whose kernels the driver could not build or launch.
    std::vector<std::string> refused_kernels;
};

}  // namespace clarion
