#include "compiler/passes/rewriting.hpp"

#include "core/element_type.hpp"
#include "core/shape_rules.hpp"

namespace clarion {

Result& Rewriter::add(Primitive primitive, std::vector<Result*> inputs) {
    std::string name = node_.name + "/" + std::string(name_of(primitive));
    return graph_.add(&node_, std::move(name), std::move(primitive), std::move(inputs)).output();
}

Result& Rewriter::apply(Function function, std::vector<Result*> inputs) {
    return add(Pointwise{function}, std::move(inputs));
}

Result& Rewriter::reshape(Result& input, const Shape& shape) {
    return input.shape() == shape ? input : add(Reshape{shape}, {&input});
}

Result& Rewriter::cast(Result& input, ElementType element) {
    return input.layout.element == element ? input : add(Reorder{element}, {&input});
}

Result& Rewriter::extend(Result& input, std::int64_t axis, const Dimension& size) {
    axis = resolve_axis(axis, input.rank());
    if (input.shape()[axis] == size) return input;
    Pad padding{Shape(input.rank(), 0), Shape(input.rank(), 0)};
    padding.pads_end[axis] = size - input.shape()[axis];
    return add(padding, {&input});
}

Result& Rewriter::transpose(Result& input) {
    Integers order = axis_range(0, input.rank());
    std::iter_swap(order.end() - 1, order.end() - 2);
    const Permute* const earlier = input.producer->as<Permute>();
    return earlier && earlier->order == order ? *input.producer->inputs[0] : add(Permute{order}, {&input});
}

Result& Rewriter::scalar(double value, ElementType element) {
    return add(Constant{Tensor::of_doubles({}, {value}).convert(element)}, {});
}

void Rewriter::finish(Result& replacement) {
    replacement.producer->name = node_.name;
    graph_.replace(node_, replacement);
}

bool is_fusable(const Result& result) {
    const Node& node = *result.producer;
    return result.sole_user() && !node.is_constant && !node.is_view() && !node.is<Input, Concat>();
}

bool casts_floats(const Node& node) {
    return node.is<Reorder>() && is_float(node.inputs[0]->layout.element) &&
           is_float(node.output().layout.element);
}

Result& before_widening(Result& result) {
    const Node& node = *result.producer;
    return casts_floats(node) && result.layout.element == ElementType::f32 ? *node.inputs[0] : result;
}

bool applies(const Node& node, Function function) {
    return node.is<Pointwise>() && node.as<Pointwise>()->function == function;
}

const Result* origin_of(const Result* result) {
    while (result->producer->is_view()) result = result->producer->inputs[0];
    return result;
}

std::optional<Tensor> scalar_of(const Result& result) {
    const Node* node = origin_of(&result)->producer;
    if (!node->is<Constant>() || element_count(node->output().shape()) != 1) return {};
    return node->as<Constant>()->value;
}

std::optional<float> float_of(const Result& result) {
    const std::optional<Tensor> scalar = scalar_of(result);
    if (!scalar || !is_float(scalar->type().element)) return {};
    return scalar->to_floats()[0];
}

std::optional<float> factor_on(const Node& node, std::size_t input) {
    const bool divides = applies(node, Function::divide) && input == 0;
    if (!divides && !applies(node, Function::multiply)) return {};
    const std::optional<float> number = float_of(*node.inputs[1 - input]);
    if (!number || node.inputs[input]->shape() != node.output().shape()) return {};
    return divides ? 1 / *number : *number;
}

Scaled without_factors(Result& result) {
    const Node& node = *result.producer;
    for (const std::size_t input : {0U, 1U}) {
        const std::optional<float> factor = factor_on(node, input);
        if (!factor) continue;
        const Scaled inner = without_factors(*node.inputs[input]);
        return {inner.data, inner.factor * *factor};
    }
    return {&result};
}

Result* squared_by(const Node& node) {
    const bool is_square = (applies(node, Function::multiply) && node.inputs[0] == node.inputs[1]) ||
                           (applies(node, Function::power) && float_of(*node.inputs[1]) == 2.0F);
    return is_square ? node.inputs[0] : nullptr;
}

std::optional<WithConstant> match_with_constant(const Node& node, Function function) {
    if (!applies(node, function)) return {};
    WithConstant operands{node.inputs[0], node.inputs[1]};
    if (operands.data->is_constant()) std::swap(operands.data, operands.constant);
    if (operands.data->is_constant() || !operands.constant->is_constant()) return {};
    if (operands.data->shape() != node.output().shape()) return {};
    return operands;
}

std::optional<BiasedConvolution> match_biased_convolution(const Result& result) {
    if (!result.sole_user()) return {};
    const auto biased = match_with_constant(*result.producer, Function::add);
    Node* convolution = sole_producer<Convolution>(biased ? *biased->data : result);
    if (!convolution || !convolution->inputs[1]->is_constant() || !is_float(result.layout.element)) return {};
    return BiasedConvolution{convolution, biased ? biased->constant : nullptr};
}

Shape at_rank(Shape shape, std::size_t rank) {
    shape.insert(shape.begin(), rank - shape.size(), 1);
    return shape;
}

bool varies_only_along(const Result& operand, std::int64_t axis, std::size_t rank) {
    return element_count(pick(at_rank(operand.shape(), rank), other_axes({axis}, rank))) == 1;
}

}  // namespace clarion
