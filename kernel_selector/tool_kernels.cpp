#include "kernel_selector/tool_kernels.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/parameters.hpp"
#include "kernel_selector/program_source.hpp"

namespace clarion {
namespace {

struct LocalMemoryParameters {
    Literal words;

    static constexpr std::string_view file = "local_memory.cl";
    static void fields(auto& self, auto&& field) { field("LOCAL_WORDS", self.words); }
};

struct ImageParameters {
    Literal to_image, is_nv12, is_buffer, channels, channels_last, full_range;
    Code element, tensor_order, mean, scale;
    Number red_share, blue_share;

    static constexpr std::string_view file = "image/convert.cl";
    static void fields(auto& self, auto&& field) {
        field("TO_IMAGE", self.to_image);
        field("IS_NV12", self.is_nv12);
        field("IS_BUFFER", self.is_buffer);
        field("CHANNELS", self.channels);
        field("CHANNELS_LAST", self.channels_last);
        field("FULL_RANGE", self.full_range);
        field("ELEMENT", self.element);
        field("TENSOR_ORDER", self.tensor_order);
        field("MEAN", self.mean);
        field("SCALE", self.scale);
        field("RED_SHARE", self.red_share);
        field("BLUE_SHARE", self.blue_share);
    }
};

std::string by_channel(std::string_view name, std::vector<float> values, std::int64_t channels) {
    require(values.size() == 1 || values.size() == channels, "the {} needs 1 or {} values, not {}", name,
            channels, values.size());
    values.resize(4, values.front());
    return "(float4)(" + join(map(values, float_literal)) + ")";
}

}  // namespace

KernelCode image_kernel(const ImageConversion& conversion) {
    const ColorConversion& colors = conversion.colors;
    require(!conversion.to_image || !contains(colors.scale, 0.0F), "an output's scale cannot be 0");
    const bool is_bt709 = colors.matrix == ColorMatrix::bt709;
    const ImageParameters parameters{.to_image = conversion.to_image,
                                     .is_nv12 = conversion.format == PixelFormat::nv12,
                                     .is_buffer = conversion.is_buffer,
                                     .channels = conversion.channels,
                                     .channels_last = colors.channels_last,
                                     .full_range = colors.full_range,
                                     .element = std::string(to_string(conversion.element)),
                                     .tensor_order = colors.bgr ? "zyxw" : "xyzw",
                                     .mean = by_channel("mean", colors.mean, conversion.channels),
                                     .scale = by_channel("scale", colors.scale, conversion.channels),
                                     .red_share = is_bt709 ? 0.2126F : 0.299F,
                                     .blue_share = is_bt709 ? 0.0722F : 0.114F};
    return {.entry_point = "convert_image",
            .text = definitions_of(parameters) + quoted_file(ImageParameters::file),
            .stands_alone = true};
}

std::vector<KernelCode> tuning_kernels(std::int64_t items) {
    return {{"fill_with_noise", quoted_file("tuning.cl"), items}, {"compare", "", items}};
}

KernelCode rates_kernel(std::int64_t items) {
    return {.entry_point = "work", .text = quoted_file("rates.cl"), .items = items, .stands_alone = true};
}

KernelCode local_memory_kernel(std::int64_t items, std::int64_t words) {
    return {.entry_point = "count_kept_words",
            .text = definitions_of(LocalMemoryParameters{.words = words}) +
                    quoted_file(LocalMemoryParameters::file),
            .items = items,
            .stands_alone = true};
}

}  // namespace clarion
