#pragma once

// The attributes of operators that slide a window, and the positions that it visits.

#include "onnx/call.hpp"

namespace clarion::onnx {

enum class Padding { listed, none, same_upper, same_lower };

Padding padding_of(Call& call);
/// An attribute with one entry for each axis, or `usual` for each.
Integers list_of(Call& call, const std::string& attribute, std::size_t length, std::int64_t usual);
/// The spatial sizes of the weights, which the node may also state.
Shape kernel_of(Call& call, const Operand& weights);
/// `image` and `kernel` are spatial sizes.
Window window_of(Call& call, const Shape& image, const Shape& kernel);
Convolution convolution_of(Call& call, const Operand& image, const Operand& weights);

/// How often the window fits along each axis.
Shape window_places(const Window& window, const Shape& image, const Shape& kernel);
/// For each axis, the coordinate of each tap at each place, as a tensor that broadcasts to [kernel...,
/// places...].
std::vector<Operand> tap_coordinates(Builder& builder, const Window& window, const Shape& kernel,
                                     const Shape& places);
/// [taps, places]: the row-major position of each tap in the image, or the image's size for one in the
/// padding.
Operand tap_positions(Builder& builder, const Window& window, const Shape& image, const Shape& kernel,
                      const Shape& places);

/// The primitive, or for f64 a reduction of gathered windows. The window's lists must be complete.
Operand pool(const Operand& image, const Pooling& pooling);

/// A convolution as a product of matrices. `patches` is [batch, channels, taps, places], with the places
/// flat.
Operand convolve_patches(const Operand& patches, const Operand& weights, std::int64_t groups,
                         const Shape& places);

}  // namespace clarion::onnx
