#pragma once

#include "core/rules/checks.hpp"
#include "core/terms.hpp"

namespace clarion {

/// The shape rules of primitives that bring elements in, move them or look them up.
class MovementRules : Checks {
public:
    using Checks::Checks;

    TensorType operator()(Input& input) {
        expect_inputs(0);
        return {input.element, input.shape};
    }

    TensorType operator()(Constant& constant) {
        expect_inputs(0);
        return constant.value.type();
    }

    TensorType operator()(Concat& concat) {
        require(!inputs.empty(), "there is nothing to concatenate");
        concat.axis = resolve_axis(concat.axis, shape(0).size());
        const Integers others = other_axes({concat.axis}, shape(0).size());
        Shape result = shape(0);
        for (const TensorType& input : std::span(inputs).subspan(1)) {
            const std::string mismatch =
                fmt::format("{} and {} cannot be joined along axis {}", shape(0), input.shape, concat.axis);
            require(input.shape.size() == result.size(), "{}", mismatch);
            expect_same(pick(result, others), pick(input.shape, others), mismatch);
            result[concat.axis] = result[concat.axis] + input.shape[concat.axis];
        }
        result[concat.axis] = compact(result[concat.axis]);
        return {common_element(0), result};
    }

    TensorType operator()(Reshape& reshape) {
        expect_inputs(1);
        const std::string mismatch = fmt::format("{} cannot be reshaped to {}", shape(0), reshape.shape);
        if (const auto rest = std::ranges::find(reshape.shape, Dimension(-1)); rest != reshape.shape.end()) {
            *rest = 1;
            require(element_count(reshape.shape) != 0 && !contains(reshape.shape, -1), "{}", mismatch);
            *rest = floor_divide(element_count(shape(0)), element_count(reshape.shape));
        }
        guards.equal(element_count(shape(0)), element_count(reshape.shape), mismatch);
        return like_first(reshape.shape);
    }

    TensorType operator()(Permute& permute) {
        expect_inputs(1);
        expect_permutation(permute.order);
        return like_first(pick(shape(0), permute.order));
    }

    TensorType operator()(Slice& slice) {
        expect_inputs(1);
        Shape result = shape(0);
        slice.axis = resolve_axis(slice.axis, result.size());
        const std::string outside = fmt::format("{} elements from {} in steps of {} leave an axis of {}",
                                                slice.count, slice.start, slice.step, result[slice.axis]);
        // Multiplying by the count exempts an empty slice.
        for (const Dimension& index : {slice.start, slice.start + (slice.count - 1) * slice.step}) {
            guards.at_least(min(slice.count, 1) * index, 0, outside);
            guards.at_least(min(slice.count, 1) * (result[slice.axis] - 1 - index), 0, outside);
        }
        result[slice.axis] = slice.count;
        return like_first(result);
    }

    TensorType operator()(Broadcast& broadcast) {
        expect_inputs(1);
        return like_first(guards.broadcast(shape(0), broadcast.shape));
    }

    TensorType operator()(Pad& pad) {
        expect_inputs(1);
        Shape result = shape(0);
        complete(pad.pads_begin, "pads_begin", result.size(), 0);
        complete(pad.pads_end, "pads_end", result.size(), 0);
        for (std::size_t axis = 0; axis < result.size(); ++axis)
            result[axis] = pad.pads_begin[axis] == 0 && pad.pads_end[axis] == 0
                               ? result[axis]
                               : compact(pad.pads_begin[axis] + result[axis] + pad.pads_end[axis]);
        return like_first(result);
    }

    TensorType operator()(Gather& gather) {
        expect_inputs(2);
        expect_indices(1);
        Shape result = shape(0);
        gather.axis = resolve_axis(gather.axis, result.size());
        result.insert(result.erase(result.begin() + gather.axis), shape(1).begin(), shape(1).end());
        return like_first(result);
    }

    TensorType operator()(Scatter& scatter) {
        expect_inputs(3);
        expect_indices(1);
        require(inputs[2].element == inputs[0].element, "its inputs mix {} and {}", inputs[0].element,
                inputs[2].element);
        require(shape(2).size() == shape(0).size(), "the updates {} do not suit the data {}", shape(2),
                shape(0));
        Shape updates = shape(0);
        scatter.axis = resolve_axis(scatter.axis, updates.size());
        updates[scatter.axis] = shape(2)[scatter.axis];
        expect_shape(2, "updates", updates);
        expect_same(guards.broadcast(updates, shape(1)), updates,
                    fmt::format("the indices {} do not broadcast to {}", shape(1), updates));
        return inputs[0];
    }

    TensorType operator()(Range& range) {
        expect_inputs(0);
        return {ElementType::i64, {range.count}};
    }

    TensorType operator()(Resample& resample) {
        expect_floats(1, 1);
        const std::string mismatch = fmt::format("{} cannot be resampled to {}", shape(0), resample.shape);
        require(resample.shape.size() == shape(0).size(), "{}", mismatch);
        guards.at_least(element_count(shape(0)) * element_count(resample.shape),
                        element_count(resample.shape), mismatch);
        require(resample.scales.empty() || resample.scales.size() == shape(0).size(),
                "each axis needs a scale");
        for (const float scale : resample.scales) require(scale > 0, "the scale {} is not positive", scale);
        return like_first(resample.shape);
    }

    TensorType operator()(GridSample& /*sample*/) {
        expect_inputs(2);
        expect_float(0);
        expect_float(1);
        const std::int64_t rank = std::ssize(shape(0));
        const std::string mismatch =
            fmt::format("the grid {} does not suit the image {}", shape(1), shape(0));
        require(rank >= 3 && shape(1).size() == rank, "{}", mismatch);
        expect_same({shape(1)[0], shape(1).back()}, {shape(0)[0], rank - 2}, mismatch);
        Shape result = leading(shape(1), 1);
        result.insert(result.begin() + 1, shape(0)[1]);
        return like_first(result);
    }

    TensorType operator()(RoiPool& pool) {
        RoiAlign align{.height = pool.height, .width = pool.width, .scale = pool.scale};
        return (*this)(align);
    }

    TensorType operator()(RoiAlign& align) {
        expect_inputs(3);
        expect_float(0);
        expect_float(1);
        expect_indices(2);
        require(shape(0).size() == 4 && shape(2).size() == 1,
                "it takes an image of 4 axes and a list of places, not {} and {}", shape(0), shape(2));
        expect_shape(1, "boxes", {shape(2)[0], 4});
        require(align.samples >= 0, "the number of samples is negative");
        return like_first({shape(2)[0], shape(0)[1], align.height, align.width});
    }

    TensorType operator()(Reorder& reorder) {
        expect_inputs(1);
        if (!reorder.order.empty()) expect_permutation(reorder.order);
        return {reorder.element, shape(0)};
    }

    TensorType operator()(Bitcast& bitcast) {
        expect_inputs(1);
        require(size_of(bitcast.element) == size_of(inputs[0].element), "{} and {} differ in size",
                inputs[0].element, bitcast.element);
        return {bitcast.element, shape(0)};
    }

private:
    void expect_permutation(Integers& order) const {
        require(order.size() == shape(0).size(), "the order has {} axes, not {}", order.size(),
                shape(0).size());
        resolve_axes(order, order.size());
    }
};

}  // namespace clarion
