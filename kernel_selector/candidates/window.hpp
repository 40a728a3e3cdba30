#pragma once

#include "kernel_selector/kernel_builder.hpp"

namespace clarion {

/// Includes the geometry of a sliding window. The shapes are [batch, channels, spatial...].
void include_window(KernelBuilder& builder, const Window& window, const Shape& input, const Shape& kernel,
                    const Shape& output);

/// The indices (image, z, y, x, channel) of an image of this rank.
Grouping image_groups(std::size_t rank);
ResultSpace pixels_by_channels(const Layout& output);

/// True for a convolution with one filter for each channel.
bool is_depthwise(const Problem& problem);
/// The layout in which kernels read those filters.
Layout depthwise_weights(const Problem& problem);

}  // namespace clarion
