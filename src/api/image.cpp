#include "core/errors.hpp"
#include "core/shape.hpp"
#include "runtime/image_converter.hpp"

namespace clarion {
namespace {

/// Hands `copy` each plane, or each stretch of the buffer, with the host's bytes for it.
template <typename Byte>
void transfer(const Image::Impl& image, std::span<Byte> bytes, const auto& copy) {
    require(bytes.size() == image.rows() * image.row_bytes(), "the image has {} bytes, not {}",
            image.rows() * image.row_bytes(), bytes.size());
    for (const DeviceImage& plane : image.planes) {
        copy(plane, bytes.first(plane.bytes()));
        bytes = bytes.subspan(plane.bytes());
    }
    const std::size_t stretch = image.pitch == image.row_bytes() ? bytes.size() : image.row_bytes();
    for (std::int64_t offset = 0; !bytes.empty(); offset += image.pitch, bytes = bytes.subspan(stretch))
        copy(image.buffer, offset, bytes.first(stretch));
}

}  // namespace

Image::Image(const Engine& engine, PixelFormat format, std::int64_t width, std::int64_t height) {
    Impl image{engine.impl(), format, width, height};
    image.check_size();
    const Device& device = engine.impl()->device;
    image.planes.push_back(device.allocate_image(width, height, format == PixelFormat::rgba ? 4 : 1));
    if (format == PixelFormat::nv12) image.planes.push_back(device.allocate_image(width / 2, height / 2, 2));
    impl_ = std::make_shared<Impl>(std::move(image));
}

Image::Image(const Memory& memory, PixelFormat format, std::int64_t width, std::int64_t height,
             std::int64_t pitch) {
    Impl image{memory.impl().engine, format, width, height, {}, memory.impl().buffer};
    image.check_size();
    image.pitch = pitch == 0 ? image.row_bytes() : pitch;
    require(image.pitch >= image.row_bytes(), "the pitch {} is less than a row of {} bytes", pitch,
            image.row_bytes());
    const std::int64_t needed = (Dimension(image.pitch) * (image.rows() - 1) + image.row_bytes()).value();
    require(needed <= byte_count(memory.type()).value(), "the image needs {} bytes, but its memory is {}",
            needed, memory.type());
    impl_ = std::make_shared<Impl>(std::move(image));
}

PixelFormat Image::format() const { return impl_->format; }
std::int64_t Image::width() const { return impl_->width; }
std::int64_t Image::height() const { return impl_->height; }

void Image::write(std::span<const std::byte> bytes) const {
    transfer(*impl_, bytes, [&](const auto&... arguments) { impl_->engine->transfers.write(arguments...); });
}

void Image::read(std::span<std::byte> bytes) const {
    transfer(*impl_, bytes, [&](const auto&... arguments) { impl_->engine->transfers.read(arguments...); });
}

}  // namespace clarion
