#pragma once

#include "runtime/engine.hpp"

#include <clarion/image.hpp>
#include <clarion/topology.hpp>

namespace clarion {

struct [[gnu::visibility("hidden")]] Image::Impl {
    std::shared_ptr<Engine::Impl> engine;
    PixelFormat format = PixelFormat::rgba;
    std::int64_t width = 0;
    std::int64_t height = 0;
    /// One for RGBA and two for NV12, or none if the frame lies in `buffer`.
    std::vector<DeviceImage> planes;
    DeviceBuffer buffer;
    std::int64_t pitch = 0;

    /// Of the frame in a buffer, or on the host.
    std::int64_t row_bytes() const { return format == PixelFormat::rgba ? 4 * width : width; }
    std::int64_t rows() const { return format == PixelFormat::rgba ? height : height / 2 * 3; }
    /// Throws unless the format can have this size.
    void check_size() const;
};

/// The launches between a batch of images and the tensor of one input or output.
class ImageConverter {
public:
    enum class Direction { to_tensor, to_image };
    explicit ImageConverter(Direction direction) : direction_(direction) {}

    /// Throws, and changes nothing, unless the images suit the port. Builds a kernel only for a new
    /// conversion.
    void set_images(const std::shared_ptr<Engine::Impl>& engine, const Port& port,
                    const std::vector<Image>& images, const ColorConversion& conversion);
    void clear() { images_.clear(); }
    const std::vector<Image>& images() const { return images_; }
    /// The tensor that the images amount to.
    const TensorType& type() const { return type_; }

    void bind(const DeviceBuffer& tensor);
    void enqueue(const Queue& queue) const;

private:
    Direction direction_;
    std::vector<Image> images_;
    TensorType type_;
    std::string source_;
    BuiltKernel built_;
    /// At least one for each image.
    std::vector<Kernel> kernels_;
};

}  // namespace clarion
