#pragma once

#include "kernel_selector/kernel_builder.hpp"

namespace clarion {

/// Defines the geometry that kernels/window/window.cl expects. The shapes are [batch, channels, spatial...].
void define_window(KernelBuilder& builder, const Window& window, const Shape& input, const Shape& kernel,
                   const Shape& output);

/// The indices (image, z, y, x, channel) of an image of this rank.
Grouping image_groups(std::size_t rank);

}  // namespace clarion
