// Operators that read a shape, or give the same elements another.

#include "core/shape.hpp"
#include "core/utility.hpp"
#include "onnx/forks.hpp"
#include "onnx/operators.hpp"
#include "onnx/run_time_sizes.hpp"

namespace clarion::onnx {
namespace {

Results lower_identity(Call& call) { return call.input(0); }

Results lower_shape(Call& call) {
    const Operand input = call.input(0);
    const auto bound = [&](const std::string& attribute, std::int64_t usual) {
        const std::int64_t axis = call.integer(attribute, usual);
        return std::clamp<std::int64_t>(axis < 0 ? axis + input.rank() : axis, 0, input.rank());
    };
    return call.builder().sizes(
        pick(input.shape(), axis_range(bound("start", 0), bound("end", input.rank()))));
}

Results lower_size(Call& call) { return call.builder().size(element_count(call.input(0).shape())); }

/// A target shape that is data, with its zeros and its -1 replaced on the device.
Operand resolved_shape(const Operand& input, Operand target, bool zero_copies) {
    using enum Function;
    const Operand zero = target.scalar(0);
    if (zero_copies) {
        Shape own = input.shape();
        own.resize(element_count(target.shape()).value());
        target = target.then(equal, {zero}).then(select, {input.builder().sizes(own), target});
    }
    const Operand rest =
        input.builder().size(element_count(input.shape())) / -target.then(Reduce{Reduction::product, {0}});
    return target.then(equal, {target.scalar(-1)}).then(select, {rest, target});
}

Results lower_reshape(Call& call) {
    const Operand input = call.input(0);
    const bool zero_copies = !call.flag("allowzero");
    const auto known = known_items(call.input(1));
    Shape shape(known.size());
    if (contains(known, std::nullopt)) shape = read_sizes(resolved_shape(input, call.input(1), zero_copies));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        shape[axis] = known[axis].value_or(shape[axis]);
        if (zero_copies && shape[axis] == 0) shape[axis] = input.shape()[resolve_axis(axis, input.rank())];
    }
    return input.reshape(shape);
}

Results lower_flatten(Call& call) {
    const Operand input = call.input(0);
    const Shape& shape = input.shape();
    const std::int64_t axis = call.integer("axis", 1);
    const auto split = axis == input.rank() ? shape.end() : shape.begin() + resolve_axis(axis, shape.size());
    return input.reshape({element_count({shape.begin(), split}), element_count({split, shape.end()})});
}

/// Drops the axes of size 1 from `axis` on. Each size that only a run can tell makes two cases.
Operand without_ones(const Operand& input, Shape shape, std::size_t axis) {
    if (axis == shape.size()) return input.reshape(shape);
    const Dimension& size = shape[axis];
    const Dimension is_one = 1 - is_less(size, 1) - is_less(1, size);
    if (is_one == 0) return without_ones(input, shape, axis + 1);
    Shape fewer = shape;
    fewer.erase(fewer.begin() + axis);
    const Operand dropped = without_ones(input, fewer, axis);
    if (is_one == 1) return dropped;
    const Operand condition = input.builder().size(is_one).cast(ElementType::boolean);
    return choose(condition, dropped, without_ones(input, shape, axis + 1));
}

Results lower_squeeze(Call& call) {
    const Operand input = call.input(0);
    const Shape& shape = input.shape();
    const Integers axes = call.integers("axes", 1).value_or(Integers());
    if (axes.empty()) {
        // Samples of the inputs' shapes, where there are any, spare the program its branches.
        for (const Dimension& size : shape)
            if (!size.is_constant() && !uses_later_symbols(size, call.builder(), 0)) call.ask_for_sizes();
        return without_ones(input, shape, 0);
    }
    const Integers dropped = map(axes, [&](std::int64_t axis) { return resolve_axis(axis, shape.size()); });
    return input.reshape(pick(shape, other_axes(dropped, shape.size())));
}

Results lower_unsqueeze(Call& call) {
    const Operand input = call.input(0);
    const Integers axes = call.integers("axes", 1).value_or(Integers());
    Shape shape(input.shape().size() + axes.size(), 1);
    if (shape.size() > max_rank) refuse("a rank of {} is above the limit of {}", shape.size(), max_rank);
    const Integers added = map(axes, [&](std::int64_t axis) { return resolve_axis(axis, shape.size()); });
    const Integers kept = other_axes(added, shape.size());
    require(kept.size() == input.shape().size(), "an axis is listed twice");
    for (std::size_t axis = 0; axis < kept.size(); ++axis) shape[kept[axis]] = input.shape()[axis];
    return input.reshape(shape);
}

Results lower_transpose(Call& call) {
    Integers reversed = axis_range(0, call.input(0).rank());
    std::ranges::reverse(reversed);
    return permute(call.input(0), call.find<Integers>("perm").value_or(reversed));
}

Results lower_expand(Call& call) {
    const Operand expanded = call.input(0).then(Broadcast{call.sizes(1)});
    return expanded.shape() == call.input(0).shape() ? call.input(0) : expanded;
}

Results lower_tile(Call& call) {
    Operand result = call.input(0);
    const Shape repeats = call.sizes(1);
    require(repeats.size() == result.shape().size(), "there are {} repeats for {}", repeats.size(),
            result.shape());
    for (std::int64_t axis = 0; axis < result.rank(); ++axis) {
        if (repeats[axis] == 1) continue;
        Shape shape = result.shape();
        const auto split = shape.begin() + axis;
        const Shape rows{element_count({shape.begin(), split}), 1, element_count({split, shape.end()})};
        shape[axis] = shape[axis] * repeats[axis];
        result = result.reshape(rows).then(Broadcast{{repeats[axis], 1}}).reshape(shape);
    }
    return result;
}

/// The sizes of an image, and the side of the square blocks that move between its channels and its plane.
struct Blocks {
    Dimension batch, channels, height, width, side;
};

Blocks blocks_of(Call& call) {
    const Shape& shape = call.input(0).shape();
    require(shape.size() == 4, "the input {} does not have 4 axes", shape);
    return {shape[0], shape[1], shape[2], shape[3], call.get<std::int64_t>("blocksize")};
}

Results lower_depth_to_space(Call& call) {
    const auto [batch, channels, height, width, side] = blocks_of(call);
    const Dimension depth = floor_divide(channels, side * side);
    const Operand input = call.input(0);
    const Operand moved =
        call.choose<bool>("mode", {{"DCR", true}, {"CRD", false}})
            ? input.reshape({batch, side, side, depth, height, width}).then(Permute{{0, 3, 4, 1, 5, 2}})
            : input.reshape({batch, depth, side, side, height, width}).then(Permute{{0, 1, 4, 2, 5, 3}});
    return moved.reshape({batch, depth, height * side, width * side});
}

Results lower_space_to_depth(Call& call) {
    const auto [batch, channels, height, width, side] = blocks_of(call);
    const Dimension rows = floor_divide(height, side);
    const Dimension columns = floor_divide(width, side);
    return call.input(0)
        .reshape({batch, channels, rows, side, columns, side})
        .then(Permute{
            call.choose<Integers>("mode", {{"DCR", {0, 3, 5, 1, 2, 4}}, {"CRD", {0, 1, 3, 5, 2, 4}}})})
        .reshape({batch, channels * side * side, rows, columns});
}

Results lower_channel_shuffle(Call& call) {
    const Operand image = call.input(0);
    const Dimension pixels = element_count(axes_of(image.shape(), 2));
    const auto groups = call.get<std::int64_t>("group");
    return image.reshape({image.shape()[0], groups, floor_divide(image.shape()[1], groups), pixels})
        .then(Permute{{0, 2, 1, 3}})
        .reshape(image.shape());
}

/// Adds the attribute's margins to both axes of the plane, or with a sign of -1 takes them off.
Operand with_margins(Call& call, Operand image, const std::string& attribute, std::int64_t sign) {
    const Integers margins = call.find<Integers>(attribute).value_or(Integers(4));
    require(margins.size() == 4, "'{}' has {} entries, not 4", attribute, margins.size());
    for (const std::int64_t axis : {0, 1})
        image = pad_or_crop(image, axis + 2, Dimension(margins[axis]) * sign,
                            Dimension(margins[axis + 2]) * sign);
    return image;
}

Results lower_space_to_batch(Call& call) {
    const Blocks blocks = blocks_of(call);
    const Dimension& side = blocks.side;
    const Operand padded = with_margins(call, call.input(0), "pads", 1);
    const Dimension rows = floor_divide(padded.shape()[2], side);
    const Dimension columns = floor_divide(padded.shape()[3], side);
    return merge_axes(padded.reshape({blocks.batch, blocks.channels, rows, side, columns, side})
                          .then(Permute{{3, 5, 0, 1, 2, 4}}),
                      0, 3);
}

Results lower_batch_to_space(Call& call) {
    const auto [batch, channels, height, width, side] = blocks_of(call);
    const Dimension images = floor_divide(batch, side * side);
    const Operand moved = call.input(0)
                              .reshape({side, side, images, channels, height, width})
                              .then(Permute{{2, 3, 4, 0, 5, 1}});
    return with_margins(call, moved.reshape({images, channels, height * side, width * side}), "crops", -1);
}

}  // namespace

OperatorTable shape_operators() {
    return {
        {"DepthToSpace", lower_depth_to_space},
        {"Expand", lower_expand},
        {"Flatten", lower_flatten},
        {"Identity", lower_identity},
        {"Reshape", lower_reshape},
        {"Shape", lower_shape},
        {"Size", lower_size},
        {"SpaceToDepth", lower_space_to_depth},
        {"Squeeze", lower_squeeze},
        {"Tile", lower_tile},
        {"Transpose", lower_transpose},
        {"Unsqueeze", lower_unsqueeze},
        {"clarion.BatchToSpace", lower_batch_to_space},
        {"clarion.ChannelShuffle", lower_channel_shuffle},
        {"clarion.SpaceToBatch", lower_space_to_batch},
    };
}

}  // namespace clarion::onnx
