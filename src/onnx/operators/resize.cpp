#include "core/element_type.hpp"
#include "core/utility.hpp"
#include "onnx/filtering.hpp"
#include "onnx/operators.hpp"
#include "onnx/run_time_sizes.hpp"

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

Operand resize(const Operand& image, const Filter& filter, const Shape& shape,
               const std::vector<float>& scales = {}) {
    if (size_of(image.element()) == 1 && filter.interpolation != Interpolation::linear)
        return resize(image.cast(ElementType::f32), filter, shape, scales).cast(image.element());
    const bool rounds_up = filter.rounds_up_to_shrink && filter.interpolation == Interpolation::floor &&
                           std::ranges::any_of(scales, [](float scale) { return scale < 1; });
    if (filter.needs_lowering() || rounds_up || !is_float(image.element()))
        return apply_filter(image, filter, shape, scales);
    return image.then(
        Resample{shape, filter.interpolation, static_cast<CoordinateMode>(filter.placement), scales});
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

Operand resize_by(const Operand& image, const Filter& filter, const std::vector<float>& scales) {
    require(scales.size() == image.shape().size(), "there are {} scales for the shape {}", scales.size(),
            image.shape());
    Shape shape;
    for (std::int64_t axis = 0; axis < image.rank(); ++axis) {
        const Dimension& size = image.shape()[axis];
        if (filter.computed_scales.contains(axis)) {
            const Operand stretched =
                image.builder().size(size).cast(ElementType::f32) * filter.computed_scales.at(axis);
            shape.push_back(only(read_sizes(stretched.cast(ElementType::i64))));
            continue;
        }
        const auto [numerator, denominator] = fraction_of(scales[axis]);
        shape.push_back(floor_divide(size * numerator, denominator));
    }
    return resize(image, filter, shape, scales);
}

/// The items of a list of scales, each known or else a scalar. Older exporters join ones for the batch and
/// the channels to quotients of sizes.
std::vector<std::variant<float, Operand>> items_of(const Operand& list) {
    std::vector<std::variant<float, Operand>> items;
    const Builder::Step& step = step_of(list);
    if (const auto known = list.known()) {
        for (const ShapeValue::Item& item : known->items) items.emplace_back(std::get<float>(item));
    } else if (std::holds_alternative<Concat>(step.primitive)) {
        for (const Value part : step.inputs)
            std::ranges::move(items_of({list.builder(), part}), std::back_inserter(items));
    } else {
        for (const std::int64_t index : axis_range(0, list.shape()[0].value()))
            items.emplace_back(item_at(list, 0, index));
    }
    return items;
}

/// Resizes `axes` by the scales in an input. Unless at least one of them is known, all must be.
Operand resize_by_input(Call& call, std::size_t index, Filter filter, const Integers& axes) {
    const Operand image = call.input(0);
    const Operand list = call.input(index);
    const std::vector ones(image.rank(), 1.0F);
    const auto is_known = [](const auto& item) { return std::holds_alternative<float>(item); };
    const auto items = list.type() == TensorType{ElementType::f32, {std::ssize(axes)}}
                           ? items_of(list)
                           : std::vector<std::variant<float, Operand>>();
    if (std::ranges::none_of(items, is_known))
        return resize_by(image, filter, replace(ones, axes, call.floats(index)));
    std::vector scales = ones;
    for (std::size_t place = 0; place < axes.size(); ++place) {
        if (is_known(items[place]))
            scales[axes[place]] = std::get<float>(items[place]);
        else
            filter.computed_scales.emplace(axes[place], std::get<Operand>(items[place]));
    }
    return resize_by(image, filter, scales);
}

/// Upsample, and Resize in opset 10, whose rounding depends on the direction.
Results lower_upsample(Call& call) {
    const Operand image = call.input(0);
    const Filter filter{.interpolation =
                            call.choose<Interpolation>("mode", {{"nearest", Interpolation::floor},
                                                                {"linear", Interpolation::linear},
                                                                {"bilinear", Interpolation::linear}}),
                        .placement = Placement::asymmetric,
                        .rounds_up_to_shrink = true};
    if (call.opset() < 9) return resize_by(image, filter, call.get<std::vector<float>>("scales"));
    return resize_by_input(call, 1, filter, axis_range(0, image.rank()));
}

Filter read_filter(Call& call) {
    using enum Interpolation;
    using enum Placement;
    const auto rounding = call.choose<Interpolation>("nearest_mode", {{"round_prefer_floor", round_half_down},
                                                                      {"round_prefer_ceil", round_half_up},
                                                                      {"floor", floor},
                                                                      {"ceil", ceil}});
    Filter filter{.interpolation = call.choose<Interpolation>(
                      "mode", {{"nearest", rounding}, {"linear", linear}, {"cubic", linear}}),
                  .placement = call.choose<Placement>("coordinate_transformation_mode",
                                                      {{"half_pixel", half_pixel},
                                                       {"pytorch_half_pixel", pytorch_half_pixel},
                                                       {"align_corners", align_corners},
                                                       {"asymmetric", asymmetric},
                                                       {"half_pixel_symmetric", symmetric},
                                                       {"tf_half_pixel_for_nn", shifted},
                                                       {"tf_crop_and_resize", cropped}}),
                  .cubic = call.number("cubic_coeff_a", -0.75F),
                  .antialias = call.flag("antialias"),
                  .exclude_outside = call.flag("exclude_outside"),
                  .outside = call.number("extrapolation_value", 0)};
    if (call.find<std::string>("mode") != "cubic") filter.cubic.reset();
    return filter;
}

/// The region of interest as [2, rank], with the whole of each axis that it does not list.
Operand region_of(Call& call, const Integers& axes) {
    const Operand listed = call.input(1).cast(ElementType::f32).reshape({2, std::ssize(axes)});
    const Operand whole = call.builder().add(Constant{Tensor({2, 1}, std::vector{0.0F, 1.0F})});
    const auto columns =
        map(axis_range(0, std::ssize(axes)), [&](std::int64_t index) { return listed.slice(1, index, 1); });
    return concatenate(replace(std::vector(call.input(0).rank(), whole), axes, columns), 1);
}

/// Resizes by one scale for all `axes`: the smallest or the largest that `shape` asks for.
Operand resize_evenly(const Operand& image, Filter filter, Shape shape, const Integers& axes,
                      bool takes_largest) {
    // The scale is `after / before`.
    Dimension after = shape[axes[0]];
    Dimension before = image.shape()[axes[0]];
    for (const std::int64_t axis : std::span(axes).subspan(1)) {
        const Dimension own = shape[axis] * before;
        const Dimension other = after * image.shape()[axis];
        const Dimension wins = takes_largest ? is_less(other, own) : is_less(own, other);
        after = after + wins * (shape[axis] - after);
        before = before + wins * (image.shape()[axis] - before);
    }
    before = max(before, 1);
    const auto number = [&](const Dimension& size) {
        return image.builder().size(size).cast(ElementType::f32);
    };
    std::vector scales(shape.size(), 1.0F);
    for (const std::int64_t axis : axes) {
        shape[axis] = floor_divide(image.shape()[axis] * after * 2 + before, before * 2);
        if (is_constant({after, before}))
            scales[axis] = static_cast<float>(after.value()) / static_cast<float>(before.value());
        else
            filter.computed_scales.emplace(axis, number(after) / number(before));
    }
    return resize(image, filter, shape, scales);
}

Results lower_resize(Call& call) {
    if (call.opset() < 11) return lower_upsample(call);
    const Operand image = call.input(0);
    const Integers axes = map(call.find<Integers>("axes").value_or(axis_range(0, image.rank())),
                              [&](std::int64_t axis) { return resolve_axis(axis, image.rank()); });
    require(!axes.empty(), "there is no axis to resize");
    Filter filter = read_filter(call);
    call.optional_input(1);  // It has an effect only in this mode.
    if (filter.placement == Placement::cropped) filter.region = region_of(call, axes);
    const auto takes_largest = call.choose<std::optional<bool>>(
        "keep_aspect_ratio_policy",
        {{"stretch", std::nullopt}, {"not_larger", false}, {"not_smaller", true}});
    // Exporters pass an empty tensor for the one that they leave out.
    const auto is_given = [&](std::size_t index) {
        return call.optional_input(index) && element_count(call.input(index).shape()) != 0;
    };
    require(is_given(2) != is_given(3), "it needs either scales or sizes");
    if (is_given(2)) return resize_by_input(call, 2, filter, axes);
    const Shape shape = replace(image.shape(), axes, call.sizes(3));
    return takes_largest ? resize_evenly(image, filter, shape, axes, *takes_largest)
                         : resize(image, filter, shape);
}

}  // namespace

OperatorTable resize_operators() {
    return {
        {"Resize", lower_resize},
        {"Upsample", lower_upsample},
    };
}

}  // namespace clarion::onnx
