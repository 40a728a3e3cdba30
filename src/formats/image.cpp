#include "formats/image.hpp"

#include "core/element_type.hpp"
#include "core/files.hpp"

#include <stb_image.h>
#include <stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ostream>

namespace clarion {
namespace {

struct Extent {
    int width = 0;
    int height = 0;
    int channels = 0;
};

/// How an image fills a tensor.
struct Arrangement {
    Shape shape;
    int channels = 0;
    bool channels_last = false;
};

std::optional<Arrangement> try_arrangement(const Extent& image, const Shape& wanted, bool channels_last) {
    const std::size_t rank = wanted.size();
    if (rank < 2 || rank > 4) return {};
    const Dimension asked = rank == 2 ? 1 : wanted[channels_last ? rank - 1 : rank - 3];
    const std::int64_t channels = asked.is_constant() ? asked.value() : image.channels;
    Shape shape{image.height, image.width};
    if (rank > 2) shape.insert(channels_last ? shape.end() : shape.begin(), channels);
    if (rank > 3) shape.insert(shape.begin(), 1);
    const auto fits = [](const Dimension& size, const Dimension& bound) {
        return size == bound || !bound.is_constant();
    };
    if (channels < 1 || channels > 4 || !std::ranges::equal(shape, wanted, fits)) return {};
    return Arrangement{shape, static_cast<int>(channels), channels_last};
}

Arrangement arrange(const Extent& image, const Shape& wanted) {
    auto arrangement = try_arrangement(image, wanted, false);
    if (!arrangement) arrangement = try_arrangement(image, wanted, true);
    if (!arrangement)
        fail(ErrorCode::invalid_file,
             "an image {} wide and {} high does not fit the shape {}; images are not resized", image.width,
             image.height, wanted);
    return *arrangement;
}

/// What a full sample becomes.
float white(ElementType element) {
    if (is_float(element)) return 1;
    return element == ElementType::u16 ? 65535 : 255;
}

Tensor decode(std::span<const std::byte> file, const TensorType& wanted) {
    require(file.size() <= std::numeric_limits<int>::max(), "an image file is limited to 2 GiB");
    const auto* const bytes = reinterpret_cast<const stbi_uc*>(file.data());
    const int length = static_cast<int>(file.size());
    Extent image;
    require(stbi_info_from_memory(bytes, length, &image.width, &image.height, &image.channels) != 0,
            "it is not a readable PNG or JPEG image");
    const Arrangement arrangement = arrange(image, wanted.shape);

    // 8-bit samples are widened exactly, so one path serves both depths.
    const std::unique_ptr<stbi_us, decltype(&stbi_image_free)> samples(
        stbi_load_16_from_memory(bytes, length, &image.width, &image.height, &image.channels,
                                 arrangement.channels),
        stbi_image_free);
    require(samples != nullptr, "the image is damaged");

    const std::size_t pixels = static_cast<std::size_t>(image.width) * image.height;
    const float divisor = 65535 / white(wanted.element);
    std::vector<float> values(pixels * arrangement.channels);
    for (std::size_t index = 0; index < values.size(); ++index) {
        const std::size_t source =
            arrangement.channels_last ? index : index % pixels * arrangement.channels + index / pixels;
        const float value = static_cast<float>(samples.get()[source]) / divisor;
        values[index] = is_float(wanted.element) ? value : std::round(value);
    }
    return Tensor(arrangement.shape, values).convert(wanted.element);
}

/// How a tensor holds an image, and that image's size.
std::optional<std::pair<Arrangement, Extent>> find_image(const Shape& shape) {
    if (shape.size() < 3) return {};
    for (const bool channels_last : {false, true}) {
        const auto height = shape.end() - (channels_last ? 3 : 2);
        const std::int64_t pixels = (height[0] * height[1]).value();
        // The encoder counts bytes in an int.
        if (pixels == 0 || pixels > std::numeric_limits<int>::max() / 8) continue;
        const Extent extent{static_cast<int>(height[1].value()), static_cast<int>(height[0].value())};
        if (const auto arrangement = try_arrangement(extent, shape, channels_last))
            return {{*arrangement, extent}};
    }
    return {};
}

}  // namespace

bool is_image(const Shape& shape) { return find_image(shape).has_value(); }

void write_png(const std::filesystem::path& path, const Tensor& image) {
    const auto found = find_image(image.type().shape);
    if (!found) fail(ErrorCode::invalid_argument, "{} is no image", image.type());
    const auto& [arrangement, extent] = *found;
    const std::vector<float> values = image.to_floats();
    const std::size_t pixels = values.size() / arrangement.channels;
    const float factor = 255 / white(image.type().element);
    std::vector<std::uint8_t> samples(values.size());
    for (std::size_t index = 0; index < values.size(); ++index) {
        const std::size_t target =
            arrangement.channels_last ? index : index % pixels * arrangement.channels + index / pixels;
        samples[target] = static_cast<std::uint8_t>(
            std::lround(std::fmin(std::fmax(values[index] * factor, 0.0F), 255.0F)));
    }
    write_file(path, [&](std::ostream& stream) {
        const auto append = [](void* file, void* bytes, int count) {
            static_cast<std::ostream*>(file)->write(static_cast<const char*>(bytes), count);
        };
        if (stbi_write_png_to_func(append, &stream, extent.width, extent.height, arrangement.channels,
                                   samples.data(), 0) == 0)
            throw std::bad_alloc();
    });
}

Tensor read_image(const std::filesystem::path& path, const TensorType& wanted) {
    const std::vector<std::byte> file = read_file(path);
    return in_file(path, [&] { return decode(file, wanted); });
}

}  // namespace clarion
