#pragma once

#include "core/functions.hpp"
#include "core/rules/checks.hpp"

namespace clarion {

/// The shape rules of primitives that compute.
class ArithmeticRules : Checks {
public:
    using Checks::Checks;

    TensorType operator()(Convolution& convolution) {
        const bool takes_bytes =
            inputs.size() == 2 && is_byte(inputs[0].element) && is_byte(inputs[1].element);
        if (!takes_bytes) expect_floats(2, 3);
        const Shape& weights = shape(1);
        require(shape(0).size() >= 3 && weights.size() == shape(0).size() && is_constant(weights),
                "weights {} do not suit the image {}", weights, shape(0));
        require(convolution.groups > 0 && is_multiple(weights[0], convolution.groups),
                "{} output channels cannot form {} groups", weights[0], convolution.groups);
        const Dimension channels = weights[1] * convolution.groups;
        guards.equal(
            shape(0)[1], channels,
            fmt::format("the image has {} channels, but the weights take {}", shape(0)[1], channels));
        if (inputs.size() == 3) expect_shape(2, "bias", {weights[0]});
        return {takes_bytes ? ElementType::i32 : inputs[0].element,
                slide(convolution.window, {weights.begin() + 2, weights.end()}, weights[0], false)};
    }

    TensorType operator()(MatMul& /*matmul*/) {
        expect_floats(2, 2);
        return like_first(product_shape());
    }

    TensorType operator()(WideMatMul& matmul) {
        expect_inputs(2);
        require(is_integer(matmul.element) || matmul.element == ElementType::f64, "it cannot sum in {}",
                matmul.element);
        require(shape(0).size() >= 2 && shape(1).size() >= 2, "{} and {} are not both matrices", shape(0),
                shape(1));
        return {matmul.element, product_shape()};
    }

    TensorType operator()(FullyConnected& /*layer*/) {
        expect_floats(2, 3);
        const std::string mismatch = fmt::format("weights {} do not suit the data {}", shape(1), shape(0));
        require(!shape(0).empty() && shape(1).size() == 2, "{}", mismatch);
        guards.equal(shape(0).back(), shape(1)[1], mismatch);
        if (inputs.size() == 3) expect_shape(2, "bias", {shape(1)[0]});
        Shape result = shape(0);
        result.back() = shape(1)[0];
        return like_first(result);
    }

    TensorType operator()(Pooling& pooling) {
        expect_floats(1, 1);
        require(shape(0).size() == pooling.kernel.size() + 2,
                "a kernel of {} axes does not suit the image {}", pooling.kernel.size(), shape(0));
        const Shape kernel(pooling.kernel.begin(), pooling.kernel.end());
        return like_first(slide(pooling.window, kernel, shape(0)[1], pooling.ceil_mode));
    }

    TensorType operator()(Pointwise& pointwise) {
        const FunctionInfo& info = info_of(pointwise.function);
        expect_inputs(info.arity);
        const bool selects = pointwise.function == Function::select;
        require(!selects || inputs[0].element == ElementType::boolean, "the condition is not boolean");
        const ElementType element = common_element(selects ? 1 : 0);
        if (!in_domain(element, info.domain))
            fail(ErrorCode::unsupported, "{} does not take {}", info.name, element);
        Shape result;
        for (const TensorType& input : inputs) result = guards.broadcast(result, input.shape);
        return {info.gives_boolean ? ElementType::boolean : element, result};
    }

    TensorType operator()(Reduce& reduce) {
        expect_inputs(1);
        expect_reducible(reduce.reduction);
        Shape result = shape(0);
        resolve_axes(reduce.axes, result.size());
        for (const std::int64_t axis : reduce.axes) result[axis] = 1;
        return like_first(reduce.keep_axes ? result : pick(result, other_axes(reduce.axes, result.size())));
    }

    TensorType operator()(Cumulate& cumulate) {
        expect_inputs(1);
        require(cumulate.reduction != Reduction::mean, "there is no running mean");
        expect_reducible(cumulate.reduction);
        cumulate.axis = resolve_axis(cumulate.axis, shape(0).size());
        return inputs[0];
    }

    TensorType operator()(TopIndices& top) {
        expect_inputs(1);
        Shape result = shape(0);
        top.axis = resolve_axis(top.axis, result.size());
        guards.at_least(result[top.axis], top.count,
                        fmt::format("an axis of {} has no {} best elements", result[top.axis], top.count));
        result[top.axis] = top.count;
        return {ElementType::i64, result};
    }

    TensorType operator()(Softmax& softmax) {
        expect_floats(1, 1);
        softmax.axis = resolve_axis(softmax.axis, shape(0).size());
        return inputs[0];
    }

    TensorType operator()(Normalize& normalize) {
        expect_floats(1, 1);
        resolve_axes(normalize.axes, shape(0).size());
        return inputs[0];
    }

    TensorType operator()(Attention& /*attention*/) {
        expect_inputs(std::clamp<std::size_t>(inputs.size(), 3, 4));
        expect_float(0);
        const bool has_wide_mask = inputs.size() == 4 && inputs[3].element == ElementType::f32;
        for (const TensorType& input : std::span(inputs).first(has_wide_mask ? 3 : inputs.size()))
            require(input.element == inputs[0].element, "its inputs mix {} and {}", inputs[0].element,
                    input.element);
        const Shape& query = shape(0);
        const Shape& key = shape(1);
        const Shape& value = shape(2);
        const std::string mismatch =
            fmt::format("query {}, key {} and value {} do not agree", query, key, value);
        const std::size_t rank = query.size();
        require(rank >= 2 && key.size() == rank && value.size() == rank, "{}", mismatch);
        expect_same(leading(query, 2), leading(key, 2), mismatch);
        expect_same(leading(key, 1), leading(value, 1), mismatch);
        guards.equal(query.back(), key.back(), mismatch);
        Shape result = query;
        result.back() = key[rank - 2];
        if (inputs.size() == 4)
            expect_same(guards.broadcast(result, shape(3)), result,
                        fmt::format("the mask {} does not broadcast to {}", shape(3), result));
        result.back() = value.back();
        return like_first(result);
    }

    TensorType operator()(Recurrent& recurrent) {
        const CellInfo cell = info_of(recurrent.cell);
        expect_inputs(std::clamp<std::size_t>(inputs.size(), 4, cell.extras > 0 ? 5 : 4));
        expect_indices(3);
        for (std::size_t input = 0; input < inputs.size(); ++input)
            if (input != 3) expect_float(input);
        require(shape(0).size() == 3 && shape(1).size() == 2 && is_constant(shape(1)),
                "weights {} do not suit the gates {}", shape(1), shape(0));
        const Dimension& batch = shape(0)[1];
        const Dimension& hidden = shape(1)[1];
        const Dimension units = hidden * (recurrent.bidirectional ? 2 : 1);
        expect_shape(0, "gates", {shape(0)[0], batch, units * cell.gates});
        expect_shape(1, "weights", {units * cell.gates, hidden});
        expect_shape(2, "first state", {batch, units * cell.states});
        expect_shape(3, "lengths", {batch});
        if (inputs.size() == 5) expect_shape(4, "last input", {units * cell.extras});
        if (recurrent.activations.empty()) recurrent.activations = cell.activations;
        require(recurrent.activations.size() == cell.activations.size(), "the cell takes {} activations",
                cell.activations.size());
        std::size_t parameters = 0;
        for (const Function function : recurrent.activations) {
            const FunctionInfo& info = info_of(function);
            require(function != Function::select && !info.gives_boolean &&
                        in_domain(ElementType::f32, info.domain),
                    "{} is no activation", info.name);
            parameters += info.arity - 1;
        }
        require(recurrent.activation_parameters.size() == parameters,
                "the activations take {} parameters, not {}", parameters,
                recurrent.activation_parameters.size());
        require(!recurrent.coupled_gates || recurrent.cell == Cell::lstm,
                "only an LSTM can couple its gates");
        return like_first({shape(0)[0], batch, units * cell.states});
    }

    TensorType operator()(Suppress& /*suppress*/) {
        expect_inputs(4);
        expect_float(0);
        expect_float(2);
        require(inputs[1].element == ElementType::boolean && !shape(1).empty(),
                "the candidates are {}, not a list of booleans", inputs[1]);
        require(is_integer(inputs[3].element), "the limit is {}, not an integer", inputs[3].element);
        Shape boxes = shape(1);
        boxes.emplace_back(4);
        expect_shape(0, "boxes", boxes);
        expect_shape(2, "threshold", {});
        expect_shape(3, "limit", {});
        return inputs[1];
    }

private:
    void expect_reducible(Reduction reduction) const {
        require(inputs[0].element != ElementType::boolean || reduction == Reduction::max ||
                    reduction == Reduction::min,
                "booleans have only a maximum and a minimum");
    }

    Shape product_shape() {
        const Shape& left = shape(0);
        const Shape& right = shape(1);
        require(!left.empty() && !right.empty(), "a scalar is no matrix");
        guards.equal(left.back(), right.size() == 1 ? right[0] : right[right.size() - 2],
                     fmt::format("{} cannot be multiplied by {}", left, right));
        Shape result = guards.broadcast(leading(left, std::min<std::size_t>(left.size(), 2)),
                                        leading(right, std::min<std::size_t>(right.size(), 2)));
        if (left.size() > 1) result.push_back(left[left.size() - 2]);
        if (right.size() > 1) result.push_back(right.back());
        return result;
    }

    /// The shape that results from sliding a window over the first input.
    Shape slide(Window& window, const Shape& kernel, const Dimension& channels, bool ceil_mode) {
        if (kernel.empty() || kernel.size() > 3) fail(ErrorCode::unsupported, "a window has 1 to 3 axes");
        complete(window.strides, "strides", kernel.size(), 1);
        complete(window.dilations, "dilations", kernel.size(), 1);
        complete(window.pads_begin, "pads_begin", kernel.size(), 0);
        complete(window.pads_end, "pads_end", kernel.size(), 0);
        Shape result{shape(0)[0], channels};
        for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
            const std::int64_t stride = window.strides[axis];
            require(stride > 0 && window.dilations[axis] > 0 && kernel[axis].value() > 0,
                    "kernel sizes, strides and dilations must be positive");
            guards.at_least(min(window.pads_begin[axis], window.pads_end[axis]), 0, "padding is negative");
            const Dimension image_end = window.pads_begin[axis] + shape(0)[axis + 2];
            const Dimension room =
                image_end + window.pads_end[axis] - (kernel[axis] - 1) * window.dilations[axis] - 1;
            result.push_back(ceil_mode ? min(ceil_divide(room, stride) + 1, ceil_divide(image_end, stride))
                                       : floor_divide(room, stride) + 1);
            guards.at_least(
                result.back(), 1,
                fmt::format("the window {} is larger than the padded image {}", kernel, shape(0)));
        }
        return result;
    }
};

}  // namespace clarion
