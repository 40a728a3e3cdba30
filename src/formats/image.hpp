#pragma once

#include <clarion/tensor.hpp>

#include <filesystem>

namespace clarion {

/// Decodes a PNG or JPEG file into a tensor for an input of type `wanted`. It is never resized.
///
/// The shape is [height, width], [channels, height, width] or [height, width, channels], the last two
/// optionally behind a batch of one. 1 to 4 channels mean grey, grey and alpha, RGB and RGBA; a symbol takes
/// the image's own size. Floats lie in 0..1, u16 in 0..65535 and other integers in 0..255.
Tensor read_image(const std::filesystem::path& path, const TensorType& wanted);

/// True for the shapes that `read_image` gives, at a rank of 3 or 4.
bool is_image(const Shape& shape);
/// Writes an 8-bit PNG file, with the ranges of `read_image`. Values beyond them are clamped.
void write_png(const std::filesystem::path& path, const Tensor& image);

}  // namespace clarion
