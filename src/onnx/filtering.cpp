#include "onnx/filtering.hpp"

#include "core/element_type.hpp"
#include "onnx/call.hpp"
#include "onnx/idioms.hpp"

#include <cmath>

namespace clarion::onnx {
namespace {

using enum Function;

/// The resizing of one axis.
struct AxisFilter {
    const Filter& filter;
    Builder& builder;
    std::int64_t axis;
    Dimension input;
    Dimension output;
    std::optional<float> scale;
    /// Of positions and weights.
    ElementType real;

    Operand number(const Dimension& size) const { return builder.size(size).cast(real); }

    /// Empty where the scale is the ratio of the sizes.
    std::optional<Operand> stated_scale() const {
        if (filter.computed_scales.contains(axis)) return filter.computed_scales.at(axis).cast(real);
        return scale ? std::optional(number(0).scalar(*scale)) : std::nullopt;
    }

    /// Where each output element falls in the input.
    Operand positions() const {
        const Operand place = builder.add(Range{.count = output}).cast(real);
        const auto unscale = [&](const Operand& value) {
            const auto stated = stated_scale();
            return stated ? value / *stated : value * number(input) / number(output);
        };
        const Operand centered = unscale(place + 0.5) - 0.5;
        const Operand is_several = number(is_less(1, output));
        const Operand steps = number(max(output - 1, 1));
        switch (filter.placement) {
            case Placement::asymmetric: return unscale(place);
            case Placement::half_pixel: return centered;
            case Placement::pytorch_half_pixel: return centered * is_several;
            case Placement::align_corners: return place * number(input - 1) / steps;
            case Placement::symmetric: return centered + (number(input) - unscale(number(output))) / 2;
            case Placement::shifted: return unscale(place + 0.5);
            case Placement::cropped: break;
        }
        const auto bound = [&](std::int64_t end) {
            return item_at(item_at(*filter.region, 0, end), 0, axis).cast(real);
        };
        const Operand progress =
            place / steps - (is_several - 1) / 2;  // A single element lies in the middle.
        return (bound(0) + progress * (bound(1) - bound(0))) * number(input - 1);
    }

    /// Against aliasing, a filter widens as much as the image shrinks.
    Operand narrowed(const Operand& distance) const {
        if (!filter.antialias) return distance;
        return distance * stated_scale().value_or(number(output) / number(input)).then(minimum, {number(1)});
    }

    /// How many taps on each side may have a weight.
    Dimension reach() const {
        const std::int64_t radius = filter.cubic ? 2 : 1;
        if (!filter.antialias) return radius;
        // Rounding has added at most half an element to the output.
        if (filter.computed_scales.contains(axis))
            return max(ceil_divide(input * 2 * radius, max(output * 2 - 1, 1)), radius);
        if (scale) return std::llround(std::ceil(radius / std::min<double>(*scale, 1)));
        return max(ceil_divide(input * radius, max(output, 1)), radius);
    }

    Operand weights(const Operand& distance) const {
        if (!filter.cubic) return (distance.scalar(1) - distance).then(relu);
        const double slope = *filter.cubic;
        const Operand inner = (distance * (slope + 2) - (slope + 3)) * distance * distance + 1;
        const Operand rest = (distance.scalar(2) - distance).then(relu);
        return distance.then(less_equal, {distance.scalar(1)})
            .then(select, {inner, (distance - 1) * rest * rest * slope});
    }

    Operand clamped(const Operand& taps) const { return taps.then(clamp, {number(0), number(input - 1)}); }

    Operand interpolate(const Operand& image, const Operand& position) const {
        const auto read = [&](const Operand& taps) {
            return image.then(Gather{axis}, {clamped(taps).cast(ElementType::i64)});
        };
        switch (filter.interpolation) {
            case Interpolation::floor:
                if (!filter.rounds_up_to_shrink) return read(position.then(floor));
                return read(stated_scale()
                                .value()
                                .then(less, {number(1)})
                                .then(select, {position.then(ceil), position.then(floor)}));
            case Interpolation::ceil: return read(position.then(ceil));
            case Interpolation::round_half_down: return read((position - 0.5).then(ceil));
            case Interpolation::round_half_up: return read((position + 0.5).then(floor));
            case Interpolation::linear: break;
        }
        const Operand column = unsqueeze(position, 1);
        const Operand taps = column.then(floor) + builder.add(Range{1 - reach(), 2 * reach()}).cast(real);
        Operand weight = weights(narrowed((taps - column).then(abs)));
        if (filter.exclude_outside) weight = weight * taps.then(equal, {clamped(taps)}).cast(real);
        weight = weight / weight.then(Reduce{Reduction::sum, {1}});
        const Shape aligned = joined(weight.shape(), Shape(image.rank() - axis - 1, 1));
        return (read(taps) * weight.reshape(aligned)).then(Reduce{Reduction::sum, {axis + 1}, false});
    }
};

/// As in ONNX Runtime, plain linear interpolation truncates, and the filters with wider windows round.
Operand to_integers(const Operand& values, const Filter& filter, ElementType element) {
    if (!filter.cubic && !filter.antialias) return values.cast(element);
    return saturate(values.then(round), element);
}

}  // namespace

Operand apply_filter(const Operand& image, const Filter& filter, const Shape& shape,
                     const std::vector<float>& scales) {
    const bool blends = filter.interpolation == Interpolation::linear;
    Operand result = blends ? widened(image) : image;
    const ElementType real = blends ? result.element() : ElementType::f32;
    std::vector<Operand> insides;
    for (const std::int64_t axis : axis_range(0, image.rank())) {
        AxisFilter line{filter, image.builder(), axis, image.shape()[axis], shape[axis], {}, real};
        if (!scales.empty()) line.scale = scales[axis];
        if (line.input == line.output && line.scale.value_or(1) == 1 && !filter.region &&
            !filter.computed_scales.contains(axis))
            continue;
        if (line.input == 0 || line.output == 0) refuse("an empty axis cannot be filtered");
        const Operand position = line.positions();
        result = line.interpolate(result, position);
        if (filter.region)
            insides.push_back(along_axis(position.then(equal, {line.clamped(position)}), axis, image.rank()));
    }
    for (const Operand& inside : insides)
        result = inside.then(select, {result, result.scalar(filter.outside)});
    return blends && is_integer(image.element()) ? to_integers(result, filter, image.element())
                                                 : result.cast(image.element());
}

}  // namespace clarion::onnx
