#pragma once

#include "kernel_selector/kernel_builder.hpp"

namespace clarion {

/// Includes the geometry of a sliding window. The shapes are [batch, channels, spatial...].
void include_window(KernelBuilder& builder, const Window& window, const Shape& input, const Shape& kernel,
                    const Shape& output);

/// The indices (image, z, y, x, channel) of an image of this rank.
Grouping image_groups(std::size_t rank);

}  // namespace clarion
