// Operators that read an image at computed places.

#include "onnx/operators.hpp"
#include "onnx/windows.hpp"

namespace clarion::onnx {
namespace {

Results lower_grid_sample(Call& call) {
    using enum SampleFilter;
    const auto filter = call.choose<SampleFilter>("mode", {{"linear", linear},
                                                           {"bilinear", linear},
                                                           {"nearest", nearest},
                                                           {"cubic", cubic},
                                                           {"bicubic", cubic}});
    const auto border = call.choose<Border>(
        "padding_mode",
        {{"zeros", Border::zeros}, {"border", Border::edge}, {"reflection", Border::reflection}});
    return call.input(0).then(GridSample{filter, border, call.flag("align_corners")}, {call.input(1)});
}

/// From pixels to the range of -1 to 1.
Operand to_unit(const Operand& pixels, const Dimension& size, bool align_corners) {
    const auto number = [&](const Dimension& value) {
        return pixels.builder().size(value).cast(pixels.element());
    };
    return (pixels * 2 - number(size - 1)) / number(align_corners ? max(size - 1, 1) : size);
}

Results lower_affine_grid(Call& call) {
    const Operand transform = call.input(0);
    const Shape plane = axes_of(call.sizes(1), 2);
    const std::int64_t rank = std::ssize(plane);
    const auto column = [&](std::int64_t index) {
        Operand values = item_at(transform, 2, index);
        while (values.rank() < rank + 2) values = unsqueeze(values, 1);
        return values;
    };
    Operand grid = column(rank);
    for (std::int64_t axis = 0; axis < rank; ++axis) {
        const Operand pixels = call.builder().coordinates(joined(plane, {1}), axis).cast(transform.element());
        grid = grid + column(rank - 1 - axis) * to_unit(pixels, plane[axis], call.flag("align_corners"));
    }
    return grid;
}

Results lower_roi_align(Call& call) {
    const bool half_pixel = call.choose<bool>("coordinate_transformation_mode",
                                              {{"half_pixel", true}, {"output_half_pixel", false}});
    const RoiAlign align{.height = call.integer("output_height", 1),
                         .width = call.integer("output_width", 1),
                         .scale = call.number("spatial_scale", 1),
                         .samples = call.integer("sampling_ratio", 0),
                         .half_pixel = half_pixel && call.opset() >= 16,
                         .maximum = call.choose<bool>("mode", {{"avg", false}, {"max", true}})};
    return call.input(0).then(align, {call.input(1), call.input(2)});
}

/// Samples the moved taps, with each group of offsets as an image of its own, and multiplies by the weights.
Results lower_deformable_convolution(Call& call) {
    const Operand image = call.input(0);
    const Operand weights = call.input(1);
    const auto [window, groups] = convolution_of(call, image, weights);
    const Shape plane = axes_of(image.shape(), 2);
    const Shape kernel = axes_of(weights.shape(), 2);
    const Shape places = window_places(window, plane, kernel);
    const Dimension taps = element_count(kernel);
    const Dimension pixels = element_count(places);
    const std::int64_t offset_groups = call.integer("offset_group", 1);
    const Dimension images = image.shape()[0] * offset_groups;
    const Dimension channels = floor_divide(image.shape()[1], offset_groups);

    const Operand offsets = call.input(2).reshape({images, taps, std::ssize(plane), pixels});
    std::vector<Operand> columns;
    for (const Operand& coordinate : tap_coordinates(call.builder(), window, kernel, places)) {
        const std::int64_t axis = std::ssize(columns);
        const Operand regular =
            coordinate.then(Broadcast{joined(kernel, places)}).reshape({taps, pixels}).cast(image.element());
        columns.insert(columns.begin(),
                       unsqueeze(to_unit(item_at(offsets, 2, axis) + regular, plane[axis], false), -1));
    }
    Shape grid(image.rank(), 1);
    grid[0] = images;
    grid[1] = taps * pixels;
    grid.back() = std::ssize(plane);
    Operand patches = image.reshape(joined({images, channels}, plane))
                          .then(GridSample{}, {concatenate(columns, -1).reshape(grid)})
                          .reshape({images, channels, taps, pixels});
    if (const auto mask = call.optional_input(4))
        patches = patches * mask->reshape({images, 1, taps, pixels});
    const Operand result = convolve_patches(
        patches.reshape({image.shape()[0], image.shape()[1], taps, pixels}), weights, groups, places);
    const auto bias = call.optional_input(3);
    return bias ? result + along_axis(*bias, 1, result.rank()) : result;
}

}  // namespace

OperatorTable sampling_operators() {
    return {
        {"AffineGrid", lower_affine_grid},
        {"DeformConv", lower_deformable_convolution},
        {"GridSample", lower_grid_sample},
        {"RoiAlign", lower_roi_align},
    };
}

}  // namespace clarion::onnx
