#pragma once

// The kernels that belong to no node.

#include "core/kernel_code.hpp"

#include <clarion/image.hpp>

namespace clarion {

/// What kernels/image/convert.cl converts, and how.
struct ImageConversion {
    bool to_image = false;
    PixelFormat format = PixelFormat::rgba;
    /// The frame lies in a buffer, not in image objects.
    bool is_buffer = false;
    ElementType element = ElementType::f32;
    std::int64_t channels = 3;
    ColorConversion colors;
};

KernelCode image_kernel(const ImageConversion& conversion);

/// `fill_with_noise` and `compare` of kernels/tuning.cl, which follow a prelude.
std::vector<KernelCode> tuning_kernels(std::int64_t items);

/// The one kernel of kernels/rates.cl.
KernelCode rates_kernel(std::int64_t items);

/// That of kernels/local_memory.cl.
KernelCode local_memory_kernel(std::int64_t items, std::int64_t words);

}  // namespace clarion
