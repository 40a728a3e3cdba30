#include "onnx/builder.hpp"

#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "core/utility.hpp"

namespace clarion::onnx {
namespace {

Builder::Step checked_step(Primitive primitive, const std::vector<Operand>& inputs) {
    Guards guards;  // The compiler collects them again, for the shapes that it is given.
    auto types =
        infer_types(primitive, map(inputs, [](const Operand& input) { return input.type(); }), guards);
    return {std::move(primitive), map(inputs, [](const Operand& input) { return input.value(); }),
            std::move(types)};
}

std::optional<ShapeValue> fold(const Builder::Step& step, const std::vector<Operand>& inputs) {
    // Only a range is worth evaluating from nothing: an empty input must stay an input.
    if (!is_short(step.types[0]) || (inputs.empty() && !std::holds_alternative<Range>(step.primitive)))
        return {};
    std::vector<ShapeValue> values;
    for (const Operand& input : inputs) {
        auto value = is_short(input.type()) ? input.known() : std::nullopt;
        if (!value) return {};
        values.push_back(std::move(*value));
    }
    return evaluate(step.primitive, values, step.types[0]);
}

}  // namespace

const Fork* Operand::fork() const {
    const auto* const held = std::get_if<std::shared_ptr<const Fork>>(&content_);
    return held ? held->get() : nullptr;
}

const Sequence* Operand::sequence() const {
    const auto* const held = std::get_if<std::shared_ptr<const Sequence>>(&content_);
    return held ? held->get() : nullptr;
}

Value Operand::value() const {
    if (fork()) fail(ErrorCode::unsupported, "a rank that depends on data is not supported here");
    if (sequence()) fail(ErrorCode::unsupported, "a sequence is not supported here");
    return std::get<Value>(content_);
}

const TensorType& Operand::type() const { return step_of(*this).types[value().output]; }

std::optional<ShapeValue> Operand::known() const {
    const Builder::Step& step = step_of(*this);
    if (const auto* const constant = std::get_if<Constant>(&step.primitive))
        return ShapeValue::of(constant->value);
    return step.symbolic;
}

Operand Operand::then(Primitive primitive, std::vector<Operand> others) const {
    others.insert(others.begin(), *this);
    return builder_->add(std::move(primitive), others);
}

Operand Operand::then(Function function, std::vector<Operand> others) const {
    return then(Pointwise{function}, std::move(others));
}

Operand Operand::scalar(double number) const {
    return builder_->add(Constant{Tensor::of_doubles({}, {number}).convert(element())});
}

Operand Operand::cast(ElementType target) const {
    return target == element() ? *this : then(Reorder{target});
}

Operand Operand::reshape(const Shape& target) const {
    return target == shape() ? *this : then(Reshape{target});
}

Operand Operand::slice(std::int64_t axis, const Dimension& start, const Dimension& count,
                       std::int64_t step) const {
    const bool is_whole = start == 0 && step == 1 && count == shape()[resolve_axis(axis, shape().size())];
    return is_whole ? *this : then(Slice{axis, start, count, step});
}

Operand Builder::add(Primitive primitive, const std::vector<Operand>& inputs) {
    Step step = checked_step(std::move(primitive), inputs);
    const auto value = fold(step, inputs);
    return value ? add_known(*value) : append(std::move(step));
}

std::vector<Operand> Builder::add_several(Primitive primitive, const std::vector<Operand>& inputs) {
    const std::size_t node = add_unfolded(std::move(primitive), inputs).value().node;
    return map(axis_range(0, std::ssize(steps_.back().types)),
               [&](std::size_t output) { return Operand(*this, {node, output}); });
}

std::string Builder::new_symbol() {
    return symbols_.emplace_back("size#" + tag_ + std::to_string(symbols_.size()));
}

Operand Builder::add_known(const ShapeValue& value) {
    if (auto tensor = value.to_tensor()) return add_unfolded(Constant{std::move(*tensor)});
    const auto items = map(value.items, [&](const ShapeValue::Item& item) {
        return add_unfolded(Range{.start = std::get<Dimension>(item), .count = 1});
    });
    Operand data = items.size() == 1 ? items[0] : add_unfolded(Concat{}, items);
    if (data.shape() != value.type.shape) data = add_unfolded(Reshape{value.type.shape}, {data});
    if (data.element() != value.type.element) data = add_unfolded(Reorder{value.type.element}, {data});
    steps_.back().symbolic = value;
    return data;
}

Operand Builder::sizes(const Shape& items) {
    return add_known({{ElementType::i64, {std::ssize(items)}}, {items.begin(), items.end()}});
}

Operand Builder::size(const Dimension& item) { return add_known({{ElementType::i64, {}}, {item}}); }

Operand Builder::coordinates(const Shape& shape, std::int64_t axis) {
    Shape column(shape.size() - axis, 1);
    column[0] = shape[axis];
    return add(Range{.count = shape[axis]}).reshape(column);
}

Topology Builder::to_topology() const {
    Topology topology;
    for (const Step& step : steps_) topology.add(step.name, step.primitive, step.inputs);
    return topology;
}

Operand Builder::append(Step step) {
    steps_.push_back(std::move(step));
    return {*this, Value{.node = steps_.size() - 1}};
}

Operand Builder::add_unfolded(Primitive primitive, const std::vector<Operand>& inputs) {
    return append(checked_step(std::move(primitive), inputs));
}

}  // namespace clarion::onnx
