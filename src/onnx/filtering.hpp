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
    /// For `Placement::cropped`: the start and the end of each axis [2, rank], and the value outside the
    /// image.
    std::optional<Operand> region;
    float outside = 0;

    bool needs_lowering() const { return cubic || antialias || placement > Placement::align_corners; }
};

/// Resizes to `shape`. Without `scales`, each is the ratio of the sizes.
Operand apply_filter(const Operand& image, const Filter& filter, const Shape& shape,
                     const std::vector<float>& scales);

}  // namespace clarion::onnx
