#include "runtime/tiling/tracks.hpp"

#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "core/utility.hpp"

#include <functional>
#include <numeric>

namespace clarion {
namespace {

[[noreturn]] void refuse(std::string_view reason) {
    fail(ErrorCode::unsupported, "it cannot be tiled, since {}", reason);
}

std::int64_t count_before(const Shape& shape, std::int64_t axis) {
    return element_count({shape.begin(), shape.begin() + axis}).value();
}

/// One call operator for each primitive that can be tiled.
class Follower {
public:
    Follower(const std::vector<TrackedInput>& inputs, const Shape& output)
        : inputs_(inputs), output_(output) {}

    Tracks operator()(const Convolution& convolution) const {
        const Shape& weights = inputs_[1].shape;
        return slide(convolution.window,
                     map(Shape(weights.begin() + 2, weights.end()), std::mem_fn(&Dimension::value)));
    }

    Tracks operator()(const Pooling& pooling) const { return slide(pooling.window, pooling.kernel); }

    Tracks operator()(const MatMul& /*product*/) const {
        if (inputs_[1].shape.size() != 2) refuse("its second operand is no single matrix");
        return across({std::ssize(inputs_[0].shape) - 1});
    }

    Tracks operator()(const FullyConnected& /*layer*/) const { return across({std::ssize(output_) - 1}); }
    Tracks operator()(const Softmax& softmax) const { return across({softmax.axis}); }
    Tracks operator()(const Normalize& normalize) const { return across(normalize.axes); }
    Tracks operator()(const RmsNormalize& /*normalize*/) const { return across({std::ssize(output_) - 1}); }
    Tracks operator()(const Reorder& /*reorder*/) const { return first(); }
    Tracks operator()(const Pointwise& /*pointwise*/) const { return join(); }

    Tracks operator()(const Reduce& reduce) const {
        Tracks tracks = across(reduce.axes);
        for (Track& track : tracks)
            if (!reduce.keep_axes)
                track.axis -=
                    std::ranges::count_if(reduce.axes, [&](auto axis) { return axis < track.axis; });
        return tracks;
    }

    Tracks operator()(const Concat& concat) const {
        const Tracks tracks = join();
        for (const Track& track : tracks)
            if (track.axis == concat.axis) refuse("it joins images side by side");
        return tracks;
    }

    Tracks operator()(const Permute& permute) const {
        Tracks tracks = first();
        for (Track& track : tracks) track.axis = inverse_permutation(permute.order)[track.axis];
        return tracks;
    }

    /// An axis may be split, or merged with those after it, as a pixel shuffle does.
    Tracks operator()(const Reshape& /*reshape*/) const {
        Tracks tracks = first();
        for (Track& track : tracks) {
            const std::int64_t outer = count_before(inputs_[0].shape, track.axis);
            const std::int64_t size = input_size(track);
            track.axis = std::ssize(output_) - 1;
            while (track.axis >= 0 && count_before(output_, track.axis) != outer) --track.axis;
            if (track.axis < 0) refuse("it flattens the image");
            track.before = ceil_divide(track.before * output_size(track), size);
            track.after = ceil_divide(track.after * output_size(track), size);
            track.rescale(output_size(track), size);
        }
        return tracks;
    }

    Tracks operator()(const Pad& pad) const {
        Tracks tracks = first();
        for (Track& track : tracks) slide(track, 1, 1, pad.pads_begin[track.axis].value());
        return tracks;
    }

    Tracks operator()(const Slice& slice) const {
        Tracks tracks = first();
        for (Track& track : tracks) {
            if (track.axis != slice.axis) continue;
            if (slice.step < 0) refuse("it flips the image");
            slide(track, 1, slice.step, -slice.start.value());
        }
        return tracks;
    }

    Tracks operator()(const Resample& resample) const {
        Tracks tracks = first();
        for (Track& track : tracks) {
            const std::int64_t from = input_size(track);
            const std::int64_t to = output_size(track);
            const float ratio = static_cast<float>(to) / static_cast<float>(from);
            if (!resample.scales.empty() && resample.scales[track.axis] != ratio)
                refuse("its scale is not the ratio of its sizes");
            if (from == to) continue;
            if (resample.coordinates == CoordinateMode::align_corners)
                refuse("it aligns the image's corners");
            if (to % from != 0 && from % to != 0) refuse("it resizes by no whole factor");
            if (to < from) {
                slide(track, from / to, from / to, 0);
                continue;
            }
            const std::int64_t reach = repeats_elements(resample) ? 0 : 1;
            track.before = (track.before + reach) * (to / from);
            track.after = (track.after + reach) * (to / from);
            track.rescale(to / from, 1);
        }
        return tracks;
    }

    template <typename Other>
    Tracks operator()(const Other& /*other*/) const {
        refuse(fmt::format("a {} can read any part of the image", Other::name));
    }

private:
    static bool repeats_elements(const Resample& resample) {
        if (resample.coordinates == CoordinateMode::asymmetric)
            return resample.interpolation == Interpolation::floor;
        return resample.interpolation == Interpolation::round_half_down ||
               resample.interpolation == Interpolation::round_half_up;
    }

    std::int64_t input_size(const Track& track) const { return inputs_[0].shape[track.axis].value(); }
    std::int64_t output_size(const Track& track) const { return output_[track.axis].value(); }

    Tracks first() const {
        for (const TrackedInput& other : std::span(inputs_).subspan(1))
            if (other.tracks) refuse("its weights depend on the image");
        return inputs_[0].tracks.value();
    }

    /// For a node that mixes the elements along `axes`, and no others.
    Tracks across(const Integers& axes) const {
        const Tracks tracks = first();
        for (const Track& track : tracks)
            if (contains(axes, track.axis))
                refuse("its result depends on whole rows or columns of the image");
        return tracks;
    }

    /// Element i of the output reads the `extent` elements from i * stride - padding on.
    void slide(Track& track, std::int64_t extent, std::int64_t stride, std::int64_t padding) const {
        const std::int64_t last_sound =
            floor_divide(input_size(track) - track.after - extent + padding, stride).value();
        track.before = ceil_divide(std::max<std::int64_t>(track.before + padding, 0), stride);
        track.after = std::max<std::int64_t>(output_size(track) - 1 - last_sound, 0);
        track.rescale(1, stride);
    }

    Tracks slide(const Window& window, const Integers& kernel) const {
        Tracks tracks = across({0, 1});
        for (Track& track : tracks) {
            if (output_size(track) == 1) refuse("its window spans the whole image");
            const std::int64_t axis = track.axis - 2;
            slide(track, (kernel[axis] - 1) * window.dilations[axis] + 1, window.strides[axis],
                  window.pads_begin[axis].value());
        }
        return tracks;
    }

    /// For inputs that line up with the output from their last axis on.
    Tracks join() const {
        const auto image =
            std::ranges::find_if(inputs_, [](const auto& input) { return input.tracks.has_value(); });
        Tracks joined = image->tracks.value();
        for (std::size_t side = 0; side < joined.size(); ++side) {
            Track& track = joined[side];
            track.axis += std::ssize(output_) - std::ssize(image->shape);
            for (const auto& [shape, tracks] : inputs_) {
                const std::int64_t axis = track.axis - std::ssize(output_) + std::ssize(shape);
                if (!tracks) {
                    if (axis >= 0 && shape[axis] != 1)
                        refuse("it has a constant for each place in the image");
                    continue;
                }
                const Track& other = (*tracks)[side];
                if (other.axis != axis || other.elements != track.elements || other.pixels != track.pixels)
                    refuse("its inputs do not line up");
                track.before = std::max(track.before, other.before);
                track.after = std::max(track.after, other.after);
            }
        }
        return joined;
    }

    const std::vector<TrackedInput>& inputs_;
    const Shape& output_;
};

}  // namespace

void Track::rescale(std::int64_t factor, std::int64_t divisor) {
    const std::int64_t common = std::gcd(elements * factor, pixels * divisor);
    elements = elements * factor / common;
    pixels = pixels * divisor / common;
}

Tracks follow_tracks(const Primitive& primitive, const std::vector<TrackedInput>& inputs,
                     const Shape& output) {
    if (element_count(output) == 0) refuse("it is empty");
    return std::visit(Follower(inputs, output), primitive);
}

}  // namespace clarion
