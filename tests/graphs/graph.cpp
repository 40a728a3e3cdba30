#include "graph.hpp"

#include "core/element_type.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace clarion::testing {

Tensor random_tensor(const TensorType& type, Spread spread, std::size_t seed) {
    std::mt19937 generator(seed);
    std::vector<float> values(element_count(type.shape).value());
    for (float& value : values) {
        value = spread.low + (spread.high - spread.low) * static_cast<float>(generator() >> 8) * 0x1p-24F;
        if (!is_real(type.element)) value = std::floor(value);
    }
    const Tensor tensor(type.shape, values);
    return (is_real(type.element) ? tensor.convert(ElementType::f16) : tensor).convert(type.element);
}

Value Graph::input(const Shape& shape, Spread spread, ElementType element) {
    const std::string name = "input_" + std::to_string(feeders_.size());
    feeders_[name] = [=, seed = ++next_seed_](const Sizes& sizes, std::size_t run) {
        TensorType type{element, shape};
        for (Dimension& size : type.shape) size = size.substitute(sizes);
        return random_tensor(type, spread, seed + 1000 * run);
    };
    return topology.add(name, Input{element, shape});
}

Value Graph::given(const Tensor& values) {
    const std::string name = "input_" + std::to_string(feeders_.size());
    feeders_[name] = [values](const Sizes& /*sizes*/, std::size_t /*run*/) { return values; };
    return topology.add(name, Input{values.type().element, values.type().shape});
}

Value Graph::weights(const Shape& shape) {
    const auto terms = static_cast<float>(element_count({shape.begin() + 1, shape.end()}).value());
    const float bound = std::min(1.0F, std::sqrt(3 / terms));
    return constant(random_tensor({ElementType::f32, shape}, {-bound, bound}, ++next_seed_));
}

Value Graph::add(Primitive primitive, const std::vector<Value>& inputs) {
    return topology.add("", std::move(primitive), inputs);
}

Value Graph::apply(Function function, const std::vector<Value>& inputs) {
    return add(Pointwise{function}, inputs);
}

Value Graph::convolve(Value image, const Shape& filters, const Convolution& convolution) {
    return add(convolution, {image, weights(filters), weights({filters[0]})});
}

void Graph::expect(const std::string& name, Value value, const std::vector<double>& values) {
    check(name, value);
    expected[name] = values;
}

std::map<std::string, Tensor> Graph::feed(const Sizes& sizes, std::size_t run) const {
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, feeder] : feeders_) tensors.emplace(name, feeder(sizes, run));
    return tensors;
}

Value Graph::transposed_convolution(Value image, std::int64_t filters) {
    const Shape shape = topology.type_of(image).shape;
    const Dimension height = shape[2] + 1, width = shape[3] + 1;
    const Value packed = add(Convolution{square_window(1)}, {image, weights({4 * filters, shape[1], 2, 2})});
    const Value squares = add(Permute{{0, 1, 4, 5, 2, 6, 3}},
                              {add(Reshape{{shape[0], 1, 2, 2, filters, height, width}}, {packed})});
    const Value whole = add(Reshape{{shape[0], filters, 2 * height, 2 * width}}, {squares});
    return add(Slice{3, 1, 2 * shape[3]}, {add(Slice{2, 1, 2 * shape[2]}, {whole})});
}

Value Graph::spelt_norm(Value data, const Integers& axes) {
    const Reduce mean{Reduction::mean, axes};
    const Value centered = apply(Function::subtract, {data, add(mean, {data})});
    const Value variance = add(mean, {apply(Function::multiply, {centered, centered})});
    const Value deviation = apply(Function::sqrt, {apply(Function::add, {variance, scalar(0.01F)})});
    return apply(Function::divide, {centered, deviation});
}

Value Graph::rotate(Value heads, std::int64_t tokens, std::int64_t width) {
    const auto half = [&](std::int64_t start) { return add(Slice{-1, start, width / 2}, {heads}); };
    const Value turned = add(Concat{-1}, {apply(Function::negate, {half(width / 2)}), half(0)});
    const Value angles = add(Permute{{1, 0}}, {weights({width, tokens})});
    return apply(Function::add, {apply(Function::multiply, {heads, apply(Function::cos, {angles})}),
                                 apply(Function::multiply, {turned, apply(Function::sin, {angles})})});
}

bool Graph::needs_f64() const {
    return std::ranges::any_of(topology.outputs(),
                               [](const Port& port) { return port.type.element == ElementType::f64; });
}

Window square_window(std::int64_t padding, std::int64_t stride, std::int64_t dilation) {
    return {{stride, stride}, {dilation, dilation}, {padding, padding}, {padding, padding}};
}

}  // namespace clarion::testing
