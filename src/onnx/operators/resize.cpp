#include "core/shape.hpp"
#include "core/utility.hpp"
#include "onnx/operators.hpp"

#include <cmath>

namespace clarion::onnx {
namespace {

struct Fraction {
    std::int64_t numerator;
    std::int64_t denominator;
};

/// The fraction that a scale stands for. 0.7 is a little less as a float, yet 10 times 0.7 must give 7.
Fraction fraction_of(float scale) {
    constexpr std::int64_t largest_denominator = 1 << 14;
    constexpr float largest_scale = 1 << 24;
    require(scale > 0 && scale < largest_scale, "the scale {} is out of range", scale);
    for (std::int64_t denominator = 1; denominator <= largest_denominator; ++denominator) {
        const double numerator = std::round(static_cast<double>(scale) * static_cast<double>(denominator));
        if (static_cast<float>(numerator / static_cast<double>(denominator)) == scale)
            return {static_cast<std::int64_t>(numerator), denominator};
    }
    constexpr int fine_bits = 32;
    return {std::llround(std::ldexp(scale, fine_bits)), std::int64_t{1} << fine_bits};
}

/// Sets the shape and the scales of `resample` from one scale for each axis.
Operand resize_by(const Operand& image, Resample resample, const std::vector<float>& scales) {
    require(scales.size() == image.shape().size(), "there are {} scales for the shape {}", scales.size(),
            image.shape());
    resample.scales = scales;
    for (std::size_t axis = 0; axis < scales.size(); ++axis) {
        const auto [numerator, denominator] = fraction_of(scales[axis]);
        const Dimension stretched = image.shape()[axis] * numerator;
        // ONNX's reference puts the last corner at the fractional size, and runtimes at the whole one.
        if (resample.coordinates == CoordinateMode::align_corners && !is_multiple(stretched, denominator))
            refuse("align_corners is ambiguous where a scale gives no whole size; use sizes");
        resample.shape.push_back(floor_divide(stretched, denominator));
    }
    return image.then(resample);
}

/// Upsample, and Resize in opset 10, whose rounding depends on the direction.
Results lower_upsample(Call& call) {
    const auto scales = call.opset() < 9 ? call.get<std::vector<float>>("scales") : call.floats(1);
    auto interpolation = call.choose<Interpolation>(
        "mode", {{"nearest", Interpolation::floor}, {"linear", Interpolation::linear}});
    if (interpolation == Interpolation::floor &&
        std::ranges::any_of(scales, [](float scale) { return scale < 1; })) {
        if (std::ranges::max(scales) > 1) refuse("shrinking and enlarging at once needs opset 11");
        interpolation = Interpolation::ceil;
    }
    return resize_by(call.input(0), {.interpolation = interpolation}, scales);
}

Resample read_method(Call& call) {
    using enum Interpolation;
    using enum CoordinateMode;
    const auto rounding = call.choose<Interpolation>("nearest_mode", {{"round_prefer_floor", round_half_down},
                                                                      {"round_prefer_ceil", round_half_up},
                                                                      {"floor", floor},
                                                                      {"ceil", ceil}});
    const auto interpolation =
        call.choose<Interpolation>("mode", {{"nearest", rounding}, {"linear", linear}});
    const auto coordinates = call.choose<CoordinateMode>("coordinate_transformation_mode",
                                                         {{"half_pixel", half_pixel},
                                                          {"pytorch_half_pixel", pytorch_half_pixel},
                                                          {"align_corners", align_corners},
                                                          {"asymmetric", asymmetric}});
    call.support_only<std::int64_t>("antialias", 0);
    // These, and the region of interest, serve cubic interpolation and cropping.
    call.disregard({"cubic_coeff_a", "exclude_outside", "extrapolation_value"});
    call.optional_input(1);
    return {.interpolation = interpolation, .coordinates = coordinates};
}

/// `all`, with the items at `axes` replaced.
template <typename Item>
std::vector<Item> replace(std::vector<Item> all, const Integers& axes, const std::vector<Item>& items) {
    require(items.size() == axes.size(), "there are {} sizes or scales for {} axes", items.size(),
            axes.size());
    for (std::size_t index = 0; index < axes.size(); ++index)
        all[resolve_axis(axes[index], all.size())] = items[index];
    return all;
}

Results lower_resize(Call& call) {
    if (call.opset() < 11) return lower_upsample(call);
    const Operand image = call.input(0);
    Resample resample = read_method(call);
    call.support_only<std::string>("keep_aspect_ratio_policy", "stretch");
    const Integers axes = call.find<Integers>("axes").value_or(axis_range(0, image.rank()));
    // Exporters pass an empty tensor for the one that they leave out.
    const auto is_given = [&](std::size_t index) {
        return call.optional_input(index) && element_count(call.input(index).shape()) != 0;
    };
    require(is_given(2) != is_given(3), "it needs either scales or sizes");
    if (is_given(2))
        return resize_by(image, resample, replace(std::vector(image.rank(), 1.0F), axes, call.floats(2)));
    resample.shape = replace(image.shape(), axes, call.sizes(3));
    return image.then(resample);
}

}  // namespace

OperatorTable resize_operators() {
    return {
        {"Resize", lower_resize},
        {"Upsample", lower_upsample},
    };
}

}  // namespace clarion::onnx
