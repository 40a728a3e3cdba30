#pragma once

#include <clarion/engine.hpp>

namespace clarion {

/// Both have 8 bits to a sample. NV12 is a plane of luma, then one of interleaved U and V for each 2 x 2
/// pixels.
enum class PixelFormat { rgba, nv12 };

/// A frame on a device, to bind to an input or an output. Copies refer to the same pixels.
class CLARION_API Image {
public:
    /// Allocates OpenCL 2-D images, one for each plane. The contents are undefined.
    Image(const Engine& engine, PixelFormat format, std::int64_t width, std::int64_t height);
    /// A frame in `memory`, with `pitch` bytes from row to row, or no gaps if that is 0. Any device has
    /// these.
    Image(const Memory& memory, PixelFormat format, std::int64_t width, std::int64_t height,
          std::int64_t pitch = 0);

    PixelFormat format() const;
    std::int64_t width() const;
    std::int64_t height() const;

    /// These two block, like those of `Memory`. The host's rows have no gaps.
    void write(std::span<const std::byte> bytes) const;
    void read(std::span<std::byte> bytes) const;

    struct Impl;
    explicit Image(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

/// How luma and chroma stand for colours.
enum class ColorMatrix { bt601, bt709 };

/// How pixels become a tensor of three channels, or of four with alpha: each element is
/// (sample - mean) * scale, with samples from 0 to 255. An output is converted the opposite way, and clamped.
struct ColorConversion {
    /// One value for each channel of the tensor, or one for all.
    std::vector<float> mean = {0};
    std::vector<float> scale = {1};
    /// The tensor's first channel is blue, not red.
    bool bgr = false;
    /// The tensor is [batch, height, width, channels], not [batch, channels, height, width].
    bool channels_last = false;
    ColorMatrix matrix = ColorMatrix::bt601;
    /// Luma spans 0 to 255 as in JPEG, not 16 to 235 as in video.
    bool full_range = false;

    static void fields(auto& self, auto&& field) {
        field("mean", self.mean);
        field("scale", self.scale);
        field("bgr", self.bgr);
        field("channels_last", self.channels_last);
        field("matrix", self.matrix);
        field("full_range", self.full_range);
    }
};

}  // namespace clarion
