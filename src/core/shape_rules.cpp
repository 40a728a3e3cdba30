#include "core/shape_rules.hpp"

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/functions.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

Shape leading(const Shape& shape, std::size_t dropped) { return {shape.begin(), shape.end() - dropped}; }

void resolve_axes(Integers& axes, std::size_t rank) {
    for (std::int64_t& axis : axes) axis = resolve_axis(axis, rank);
    require(std::set(axes.begin(), axes.end()).size() == axes.size(), "an axis is listed twice");
}

template <typename Item>
void complete(std::vector<Item>& list, std::string_view name, std::size_t length, std::int64_t usual) {
    if (list.empty()) list.assign(length, usual);
    require(list.size() == length, "'{}' has {} entries, not {}", name, list.size(), length);
}

bool in_domain(ElementType element, FunctionInfo::Domain domain) {
    switch (domain) {
        case FunctionInfo::Domain::floats: return is_float(element);
        case FunctionInfo::Domain::numbers: return element != ElementType::boolean;
        case FunctionInfo::Domain::booleans: return element == ElementType::boolean;
        default: return true;
    }
}

/// One call operator for each primitive, which gives the type of its output.
class ShapeRules {
public:
    ShapeRules(const std::vector<TensorType>& inputs, Guards& guards) : inputs_(inputs), guards_(guards) {}

    TensorType operator()(Input& input) {
        expect_inputs(0);
        return {input.element, input.shape};
    }

    TensorType operator()(Constant& constant) {
        expect_inputs(0);
        return constant.value.type();
    }

    TensorType operator()(Convolution& convolution) {
        expect_floats(2, 3);
        const Shape& weights = shape(1);
        require(shape(0).size() >= 3 && weights.size() == shape(0).size() && is_constant(weights),
                "weights {} do not suit the image {}", weights, shape(0));
        require(convolution.groups > 0 && is_multiple(weights[0], convolution.groups),
                "{} output channels cannot form {} groups", weights[0], convolution.groups);
        const Dimension channels = weights[1] * convolution.groups;
        guards_.equal(
            shape(0)[1], channels,
            fmt::format("the image has {} channels, but the weights take {}", shape(0)[1], channels));
        expect_bias(weights[0]);
        return like_first(slide(convolution.window, {weights.begin() + 2, weights.end()}, weights[0], false));
    }

    TensorType operator()(MatMul& /*matmul*/) {
        expect_floats(2, 2);
        const Shape& left = shape(0);
        const Shape& right = shape(1);
        require(!left.empty() && !right.empty(), "a scalar is no matrix");
        guards_.equal(left.back(), right.size() == 1 ? right[0] : right[right.size() - 2],
                      fmt::format("{} cannot be multiplied by {}", left, right));
        Shape result = guards_.broadcast(leading(left, std::min<std::size_t>(left.size(), 2)),
                                         leading(right, std::min<std::size_t>(right.size(), 2)));
        if (left.size() > 1) result.push_back(left[left.size() - 2]);
        if (right.size() > 1) result.push_back(right.back());
        return like_first(result);
    }

    TensorType operator()(FullyConnected& /*layer*/) {
        expect_floats(2, 3);
        const std::string mismatch = fmt::format("weights {} do not suit the data {}", shape(1), shape(0));
        require(!shape(0).empty() && shape(1).size() == 2, "{}", mismatch);
        guards_.equal(shape(0).back(), shape(1)[1], mismatch);
        expect_bias(shape(1)[0]);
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
        require(!selects || inputs_[0].element == ElementType::boolean, "the condition is not boolean");
        const ElementType element = common_element(selects ? 1 : 0);
        if (!in_domain(element, info.domain))
            fail(ErrorCode::unsupported, "{} does not take {}", info.name, element);
        Shape result;
        for (const TensorType& input : inputs_) result = guards_.broadcast(result, input.shape);
        return {info.gives_boolean ? ElementType::boolean : element, result};
    }

    TensorType operator()(Reduce& reduce) {
        expect_floats(1, 1);
        Shape result = shape(0);
        resolve_axes(reduce.axes, result.size());
        for (const std::int64_t axis : reduce.axes) result[axis] = 1;
        return like_first(reduce.keep_axes ? result : pick(result, other_axes(reduce.axes, result.size())));
    }

    TensorType operator()(Softmax& softmax) {
        expect_floats(1, 1);
        softmax.axis = resolve_axis(softmax.axis, shape(0).size());
        return inputs_[0];
    }

    TensorType operator()(Normalize& normalize) {
        expect_floats(1, 1);
        resolve_axes(normalize.axes, shape(0).size());
        return inputs_[0];
    }

    TensorType operator()(Attention& /*attention*/) {
        expect_floats(3, 4);
        const Shape& query = shape(0);
        const Shape& key = shape(1);
        const Shape& value = shape(2);
        const std::string mismatch =
            fmt::format("query {}, key {} and value {} do not agree", query, key, value);
        const std::size_t rank = query.size();
        require(rank >= 2 && key.size() == rank && value.size() == rank, "{}", mismatch);
        expect_same(leading(query, 2), leading(key, 2), mismatch);
        expect_same(leading(key, 1), leading(value, 1), mismatch);
        guards_.equal(query.back(), key.back(), mismatch);
        Shape result = query;
        result.back() = key[rank - 2];
        if (inputs_.size() == 4)
            expect_same(guards_.broadcast(result, shape(3)), result,
                        fmt::format("the mask {} does not broadcast to {}", shape(3), result));
        result.back() = value.back();
        return like_first(result);
    }

    TensorType operator()(Concat& concat) {
        require(!inputs_.empty(), "there is nothing to concatenate");
        concat.axis = resolve_axis(concat.axis, shape(0).size());
        const Integers others = other_axes({concat.axis}, shape(0).size());
        Shape result = shape(0);
        for (const TensorType& input : std::span(inputs_).subspan(1)) {
            const std::string mismatch =
                fmt::format("{} and {} cannot be joined along axis {}", shape(0), input.shape, concat.axis);
            require(input.shape.size() == result.size(), "{}", mismatch);
            expect_same(pick(result, others), pick(input.shape, others), mismatch);
            result[concat.axis] = result[concat.axis] + input.shape[concat.axis];
        }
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
        guards_.equal(element_count(shape(0)), element_count(reshape.shape), mismatch);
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
            guards_.at_least(min(slice.count, 1) * index, 0, outside);
            guards_.at_least(min(slice.count, 1) * (result[slice.axis] - 1 - index), 0, outside);
        }
        result[slice.axis] = slice.count;
        return like_first(result);
    }

    TensorType operator()(Broadcast& broadcast) {
        expect_inputs(1);
        return like_first(guards_.broadcast(shape(0), broadcast.shape));
    }

    TensorType operator()(Pad& pad) {
        expect_inputs(1);
        Shape result = shape(0);
        complete(pad.pads_begin, "pads_begin", result.size(), 0);
        complete(pad.pads_end, "pads_end", result.size(), 0);
        for (std::size_t axis = 0; axis < result.size(); ++axis)
            result[axis] = pad.pads_begin[axis] + result[axis] + pad.pads_end[axis];
        return like_first(result);
    }

    TensorType operator()(Gather& gather) {
        expect_inputs(2);
        require(is_integer(inputs_[1].element), "the indices are {}, not integers", inputs_[1].element);
        Shape result = shape(0);
        gather.axis = resolve_axis(gather.axis, result.size());
        result.insert(result.erase(result.begin() + gather.axis), shape(1).begin(), shape(1).end());
        return like_first(result);
    }

    TensorType operator()(Range& range) {
        expect_inputs(0);
        return {ElementType::i64, {range.count}};
    }

    TensorType operator()(Resample& resample) {
        expect_floats(1, 1);
        const std::string mismatch = fmt::format("{} cannot be resampled to {}", shape(0), resample.shape);
        require(resample.shape.size() == shape(0).size(), "{}", mismatch);
        guards_.at_least(element_count(shape(0)) * element_count(resample.shape),
                         element_count(resample.shape), mismatch);
        require(resample.scales.empty() || resample.scales.size() == shape(0).size(),
                "each axis needs a scale");
        for (const float scale : resample.scales) require(scale > 0, "the scale {} is not positive", scale);
        return like_first(resample.shape);
    }

    TensorType operator()(Reorder& reorder) {
        expect_inputs(1);
        if (!reorder.order.empty()) expect_permutation(reorder.order);
        return {reorder.element, shape(0)};
    }

private:
    const Shape& shape(std::size_t input) const { return inputs_[input].shape; }
    TensorType like_first(Shape result) const { return {inputs_[0].element, std::move(result)}; }

    void expect_inputs(std::size_t count) const {
        require(inputs_.size() == count, "it takes {} inputs, not {}", count, inputs_.size());
    }

    void expect_floats(std::size_t fewest, std::size_t most) const {
        expect_inputs(std::clamp(inputs_.size(), fewest, most));
        if (!is_float(common_element(0)))
            fail(ErrorCode::unsupported, "it takes floating-point tensors, not {}", inputs_[0].element);
    }

    ElementType common_element(std::size_t first) const {
        for (const TensorType& input : std::span(inputs_).subspan(first))
            require(input.element == inputs_[first].element, "its inputs mix {} and {}",
                    inputs_[first].element, input.element);
        return inputs_[first].element;
    }

    void expect_same(const Shape& left, const Shape& right, const std::string& message) {
        require(left.size() == right.size(), "{}", message);
        for (std::size_t axis = 0; axis < left.size(); ++axis)
            guards_.equal(left[axis], right[axis], message);
    }

    void expect_bias(const Dimension& outputs) {
        if (inputs_.size() == 3)
            expect_same(shape(2), {outputs}, fmt::format("the bias is {}, not [{}]", shape(2), outputs));
    }

    void expect_permutation(Integers& order) const {
        require(order.size() == shape(0).size(), "the order has {} axes, not {}", order.size(),
                shape(0).size());
        resolve_axes(order, order.size());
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
            guards_.at_least(min(window.pads_begin[axis], window.pads_end[axis]), 0, "padding is negative");
            const Dimension image_end = window.pads_begin[axis] + shape(0)[axis + 2];
            const Dimension room =
                image_end + window.pads_end[axis] - (kernel[axis] - 1) * window.dilations[axis] - 1;
            result.push_back(ceil_mode ? min(ceil_divide(room, stride) + 1, ceil_divide(image_end, stride))
                                       : floor_divide(room, stride) + 1);
            guards_.at_least(
                result.back(), 1,
                fmt::format("the window {} is larger than the padded image {}", kernel, shape(0)));
        }
        return result;
    }

    const std::vector<TensorType>& inputs_;
    Guards& guards_;
};

}  // namespace

std::string_view name_of(const Primitive& primitive) {
    return std::visit([]<typename Kind>(const Kind&) { return Kind::name; }, primitive);
}

std::vector<TensorType> infer_types(Primitive& primitive, const std::vector<TensorType>& inputs,
                                    Guards& guards) {
    const TensorType type = std::visit(ShapeRules(inputs, guards), primitive);
    if (type.shape.size() > max_rank)
        fail(ErrorCode::unsupported, "the rank of {} is above the limit of {}", type.shape, max_rank);
    for (const Dimension& size : type.shape)
        if (!size.is_non_negative())
            guards.at_least(size, 0, fmt::format("{} has a negative size", type.shape));
    byte_count(type);  // Throws on overflow.
    return {type};
}

void substitute(Primitive& primitive, const Bindings& bindings) {
    const auto field = Overloaded{
        [&](std::string_view, Dimension& size) { size = size.substitute(bindings); },
        [&](std::string_view, Shape& sizes) { sizes = substitute(sizes, bindings); },
        [](std::string_view, auto&) {},
    };
    std::visit([&]<typename Kind>(Kind& self) { Kind::fields(self, field); }, primitive);
}

}  // namespace clarion
