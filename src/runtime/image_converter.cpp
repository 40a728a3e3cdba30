#include "runtime/image_converter.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/tool_kernels.hpp"

namespace clarion {
namespace {

constexpr std::int64_t largest_side = 1 << 16;
/// Rounding the width up to this lets the driver choose work-groups of a good size.
constexpr std::int64_t row_granule = 32;

TensorType tensor_type(const Port& port, const std::vector<Image>& images, bool channels_last) {
    const auto& [element, shape] = port.type;
    require(contains(std::array{ElementType::f32, ElementType::f16, ElementType::u8}, element) &&
                shape.size() == 4,
            "images need a tensor of rank 4 and of f32, f16 or u8, but '{}' is {}", port.name, port.type);
    const Dimension& declared = shape[channels_last ? 3 : 1];
    const Dimension channels = declared.is_constant() ? declared : 3;
    require(channels == 3 || channels == 4,
            "images need 3 or 4 channels, but '{}' is {} with its channels {}", port.name, port.type,
            channels_last ? "last" : "first");
    TensorType type{element, {std::ssize(images), images[0].impl().height, images[0].impl().width}};
    type.shape.insert(type.shape.begin() + (channels_last ? 3 : 1), channels);
    const auto fits = [](const Dimension& wanted, const Dimension& size) {
        return !wanted.is_constant() || wanted == size;
    };
    require(std::ranges::equal(shape, type.shape, fits),
            "'{}' is {}, but the images make {}; they are never resized", port.name, port.type, type);
    return type;
}

}  // namespace

void Image::Impl::check_size() const {
    require(std::min(width, height) > 0 && std::max(width, height) <= largest_side,
            "an image's sides are 1 to {} pixels, not {} x {}", largest_side, width, height);
    require(format != PixelFormat::nv12 || (width % 2 == 0 && height % 2 == 0),
            "NV12 needs an even width and height, not {} x {}", width, height);
}

void ImageConverter::set_images(const std::shared_ptr<Engine::Impl>& engine, const Port& port,
                                const std::vector<Image>& images, const ColorConversion& conversion) {
    require(!images.empty(), "no image is given for '{}'", port.name);
    const auto sort_of = [](const Image& image) {
        return std::tuple(image.impl().format, image.impl().width, image.impl().height,
                          image.impl().planes.size());
    };
    for (const Image& image : images) {
        require(image.impl().engine == engine, "an image for '{}' belongs to another engine", port.name);
        require(sort_of(image) == sort_of(images[0]), "the images for '{}' differ in format, size or kind",
                port.name);
    }
    TensorType type = tensor_type(port, images, conversion.channels_last);
    KernelCode code = image_kernel({.to_image = direction_ == Direction::to_image,
                                    .format = images[0].impl().format,
                                    .is_buffer = images[0].impl().planes.empty(),
                                    .element = type.element,
                                    .channels = type.shape[conversion.channels_last ? 3 : 1].value(),
                                    .colors = conversion});
    if (code.text != source_) {
        built_ = build_kernels(engine->device, "", {code}).front();
        kernels_.clear();
        source_ = std::move(code.text);
    }
    while (kernels_.size() < images.size()) kernels_.emplace_back(built_);
    images_ = images;
    type_ = std::move(type);
}

void ImageConverter::bind(const DeviceBuffer& tensor) {
    for (std::size_t item = 0; item < images_.size(); ++item) {
        const Image::Impl& image = images_[item].impl();
        Kernel& kernel = kernels_[item];
        std::size_t argument = 0;
        kernel.set_buffer(argument++, tensor);
        for (const std::int64_t number : {static_cast<std::int64_t>(item), image.width, image.height})
            kernel.set_number(argument++, number);
        for (const DeviceImage& plane : image.planes) kernel.set_image(argument++, plane);
        if (!image.planes.empty()) continue;
        kernel.set_buffer(argument++, image.buffer);
        kernel.set_number(argument, image.pitch);
    }
}

void ImageConverter::enqueue(const Queue& queue) const {
    for (std::size_t item = 0; item < images_.size(); ++item) {
        WorkSize size{.dimensions = 2};
        size.global[0] = round_up(images_[item].impl().width, row_granule);
        size.global[1] = images_[item].impl().height;
        queue.launch(kernels_[item], size);
    }
}

}  // namespace clarion
