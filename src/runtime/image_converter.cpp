#include "runtime/image_converter.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/kernel_builder.hpp"
#include "kernels/embedded.hpp"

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

std::string by_channel(std::string_view name, std::vector<float> values, std::int64_t channels) {
    require(values.size() == 1 || values.size() == channels, "the {} needs 1 or {} values, not {}", name,
            channels, values.size());
    values.resize(4, values.front());
    return "(float4)(" + join(map(values, float_literal)) + ")";
}

/// The parameters of kernels/image/convert.cl.
std::string define(const Image::Impl& image, const TensorType& type, const ColorConversion& conversion,
                   bool to_image) {
    const std::int64_t channels = type.shape[conversion.channels_last ? 3 : 1].value();
    require(!to_image || !contains(conversion.scale, 0.0F), "an output's scale cannot be 0");
    const bool is_bt709 = conversion.matrix == ColorMatrix::bt709;
    std::string text;
    const auto add = [&](std::string_view name, const auto& value) {
        text += fmt::format("#define {} {}\n", name, value);
    };
    add("TO_IMAGE", int{to_image});
    add("IS_NV12", int{image.format == PixelFormat::nv12});
    add("IS_BUFFER", int{image.planes.empty()});
    add("ELEMENT", type.element);
    add("CHANNELS", channels);
    add("CHANNELS_LAST", int{conversion.channels_last});
    add("TENSOR_ORDER", conversion.bgr ? "zyxw" : "xyzw");
    add("MEAN", by_channel("mean", conversion.mean, channels));
    add("SCALE", by_channel("scale", conversion.scale, channels));
    add("RED_SHARE", is_bt709 ? "0.2126f" : "0.299f");
    add("BLUE_SHARE", is_bt709 ? "0.0722f" : "0.114f");
    add("FULL_RANGE", int{conversion.full_range});
    return text;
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
    std::string definitions = define(images[0].impl(), type, conversion, direction_ == Direction::to_image);
    if (definitions != definitions_) {
        const KernelCode code{.entry_point = "convert_image",
                              .text = definitions + std::string(kernel_file("image/convert.cl")),
                              .stands_alone = true};
        built_ = build_kernels(engine->device, "", {code}).front();
        kernels_.clear();
        definitions_ = std::move(definitions);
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
