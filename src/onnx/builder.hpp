#pragma once

#include "core/shape_values.hpp"
#include "onnx/decoder/cached_attention.hpp"

#include <clarion/topology.hpp>

#include <deque>

namespace clarion::onnx {

class Builder;
struct Fork;
struct Sequence;

/// A value of the graph under construction. Its methods add primitives, so that lowerings read as formulas.
/// They refuse a value that is no one tensor.
class Operand {
public:
    Operand(Builder& builder, Value value) : builder_(&builder), content_(value) {}
    Operand(Builder& builder, std::shared_ptr<const Fork> fork)
        : builder_(&builder), content_(std::move(fork)) {}
    Operand(Builder& builder, std::shared_ptr<const Sequence> sequence)
        : builder_(&builder), content_(std::move(sequence)) {}

    Builder& builder() const { return *builder_; }
    bool is_tensor() const { return std::holds_alternative<Value>(content_); }
    /// Null for a value of another kind.
    const Fork* fork() const;
    const Sequence* sequence() const;
    Value value() const;
    const TensorType& type() const;
    ElementType element() const { return type().element; }
    const Shape& shape() const { return type().shape; }
    std::int64_t rank() const { return std::ssize(shape()); }
    /// The items, if this is a constant or the result of shape arithmetic.
    std::optional<ShapeValue> known() const;

    /// Adds a primitive whose inputs are this and `others`.
    Operand then(Primitive primitive, std::vector<Operand> others = {}) const;
    Operand then(Function function, std::vector<Operand> others = {}) const;
    /// A constant of rank 0 and this element type.
    Operand scalar(double number) const;

    // These add nothing where they would change nothing.
    Operand cast(ElementType target) const;
    Operand reshape(const Shape& target) const;
    Operand slice(std::int64_t axis, const Dimension& start, const Dimension& count,
                  std::int64_t step = 1) const;

    Operand operator-() const { return then(Function::negate); }
    Operand operator+(const Operand& right) const { return then(Function::add, {right}); }
    Operand operator-(const Operand& right) const { return then(Function::subtract, {right}); }
    Operand operator*(const Operand& right) const { return then(Function::multiply, {right}); }
    Operand operator/(const Operand& right) const { return then(Function::divide, {right}); }
    Operand operator+(double right) const { return *this + scalar(right); }
    Operand operator-(double right) const { return *this - scalar(right); }
    Operand operator*(double right) const { return right == 1 ? *this : *this * scalar(right); }
    Operand operator/(double right) const { return right == 1 ? *this : *this / scalar(right); }

private:
    Builder* builder_;
    std::variant<Value, std::shared_ptr<const Fork>, std::shared_ptr<const Sequence>> content_;
};

/// Collects primitives and folds shape arithmetic on the way. Unlike in a topology, a step can be named
/// afterwards, when it is known which one gave an ONNX node's result.
class Builder {
public:
    struct Step {
        Primitive primitive;
        std::vector<Value> inputs;
        std::vector<TensorType> types;
        /// Set if the result is a shape value that depends on symbols.
        std::optional<ShapeValue> symbolic;
        std::string name;
    };

    /// `tag` sets its new symbols apart from those of other builders.
    explicit Builder(std::string tag = {}) : tag_(std::move(tag)) {}
    Builder(const Builder&) = delete;
    Builder& operator=(const Builder&) = delete;

    /// Checks the primitive and adds it, or else its result if that can be evaluated now.
    Operand add(Primitive primitive, const std::vector<Operand>& inputs = {});
    /// Adds a primitive as it is, and gives all its outputs.
    std::vector<Operand> add_several(Primitive primitive, const std::vector<Operand>& inputs);
    /// A name for a size that only a run can tell.
    std::string new_symbol();
    /// All that `new_symbol` has given, in order.
    const std::vector<std::string>& symbols() const { return symbols_; }
    /// Adds steps that give the value as data. The compiler drops them if only its items were needed.
    Operand add_known(const ShapeValue& value);
    /// The i64 tensor of these sizes, of rank 1 or, for `size`, 0.
    Operand sizes(const Shape& items);
    Operand size(const Dimension& item);
    /// 0, 1, ... along one axis of `shape`, as an i64 tensor that broadcasts against that shape.
    Operand coordinates(const Shape& shape, std::int64_t axis);

    /// `Value::node` is an index into the steps, here and in the topology.
    std::deque<Step>& steps() { return steps_; }
    Topology to_topology() const;

    /// What `positions_of` has made of each tensor, by its node and output.
    std::map<std::pair<std::size_t, std::size_t>, Operand> known_positions;
    struct Assignment {
        std::vector<Slice> region;
        Value values;
    };
    /// What the results of `assign` hold, by their nodes.
    std::map<std::size_t, Assignment> assigned;
    /// Those that operators have spelt out, and know to be that.
    std::vector<CachedAttention> cached_attentions;

private:
    Operand append(Step step);
    Operand add_unfolded(Primitive primitive, const std::vector<Operand>& inputs = {});

    std::string tag_;
    std::vector<std::string> symbols_;
    std::deque<Step> steps_;  // A deque, so that references to types stay valid while steps are added.
};

/// The step that makes a tensor.
inline const Builder::Step& step_of(const Operand& tensor) {
    return tensor.builder().steps()[tensor.value().node];
}

/// One of that step's inputs.
inline Operand input_of(const Operand& tensor, std::size_t index = 0) {
    return {tensor.builder(), step_of(tensor).inputs[index]};
}

}  // namespace clarion::onnx
