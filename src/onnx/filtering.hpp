#pragma once

// The forms of Resize that the `Resample` primitive lacks, as a gather and a weighted sum along each axis.

#include "onnx/builder.hpp"

namespace clarion::onnx {

/// The `CoordinateMode`s, in their order, and then those that only a filter has.
enum class Placement {
    asymmetric,
    half_pixel,
    pytorch_half_pixel,
    align_corners,
    symmetric,
    shifted,
    cropped
};

struct Filter {
    Interpolation interpolation = Interpolation::linear;
    Placement placement = Placement::half_pixel;
    /// Makes the interpolation cubic, with this coefficient.
    std::optional<float> cubic;
    bool antialias = false;
    bool exclude_outside = false;
    /// Makes `Interpolation::floor` round up along an axis that shrinks, as opset 10 does.
    bool rounds_up_to_shrink = false;
    /// For `Placement::cropped`: the start and the end of each axis [2, rank], and the value outside the
    /// image.
    std::optional<Operand> region;
    float outside = 0;
    /// For those axes whose scale only a run can tell: that scale, as an f32 scalar.
    std::map<std::int64_t, Operand> computed_scales;

    bool needs_lowering() const {
        return cubic || antialias || placement > Placement::align_corners || !computed_scales.empty();
    }
};

/// Resizes to `shape`. Without `scales`, each is the ratio of the sizes.
Operand apply_filter(const Operand& image, const Filter& filter, const Shape& shape,
                     const std::vector<float>& scales);

}  // namespace clarion::onnx
