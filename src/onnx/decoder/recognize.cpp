// Finds attention to a past in the primitives that standard operators have become.

#include "core/element_type.hpp"
#include "core/topology.hpp"
#include "core/utility.hpp"
#include "onnx/decoder/decoder.hpp"

namespace clarion::onnx {
namespace {

class Recognizer {
public:
    explicit Recognizer(const Topology& topology) : nodes_(topology.impl().nodes) {}

    std::optional<CachedAttention> match(Value result) const {
        const std::vector<Value>& inputs = node(result).inputs;
        if (shape(result).size() != 4) return {};
        if (const auto* const attention = as<Attention>(result))
            return complete({.primitive = {attention->scale},
                             .result = result,
                             .masks = {inputs.begin() + 3, inputs.end()}},
                            inputs[0], inputs[1], false, inputs[2]);
        if (!as<MatMul>(result)) return {};

        const Value weights = unguarded(before_casts(inputs[0]));
        if (!as<Softmax>(weights) || as<Softmax>(weights)->axis != 3 || as<Softmax>(weights)->logarithmic)
            return {};
        CachedAttention found{.result = result};
        const std::optional<Value> product = product_behind(node(weights).inputs[0], found);
        if (!product) return {};
        return complete(found, node(*product).inputs[0], node(*product).inputs[1], true, inputs[1]);
    }

private:
    const Topology::Impl::Node& node(Value value) const { return nodes_[value.node]; }
    const Shape& shape(Value value) const { return node(value).outputs[value.output].shape; }
    template <typename Kind>
    const Kind* as(Value value) const {
        return std::get_if<Kind>(&node(value).primitive);
    }
    bool applies(Value value, Function function) const {
        return as<Pointwise>(value) && as<Pointwise>(value)->function == function;
    }

    Value before_casts(Value value) const {
        while (applies(value, Function::identity) ||
               (as<Reorder>(value) && is_float(node(node(value).inputs[0]).outputs[0].element)))
            value = node(value).inputs[0];
        return value;
    }

    std::optional<float> number(Value value) const {
        const auto* const constant = as<Constant>(before_casts(value));
        if (!constant || element_count(shape(value)) != 1) return {};
        return constant->value.to_floats()[0];
    }

    /// Sees through casts and constant factors, which it multiplies into `factor`.
    Value unscaled(Value value, float& factor) const {
        value = before_casts(value);
        const std::vector<Value>& inputs = node(value).inputs;
        const bool divides = applies(value, Function::divide);
        if (!divides && !applies(value, Function::multiply)) return value;
        for (const int data : {0, 1}) {
            const std::optional<float> other = number(inputs[1 - data]);
            if (!other || (divides && data == 1)) continue;
            factor *= divides ? 1 / *other : *other;
            return unscaled(inputs[data], factor);
        }
        return value;
    }

    /// PyTorch has select(is_nan(p), 0, p), for rows that a causal mask never leaves empty.
    Value unguarded(Value weights) const {
        const bool is_guard =
            applies(weights, Function::select) && applies(node(weights).inputs[0], Function::is_nan);
        return is_guard ? before_casts(node(weights).inputs[2]) : weights;
    }

    /// Notes the masks, the cap and the scale on the way from the scores back to their matmul.
    std::optional<Value> product_behind(Value scores, CachedAttention& found) const {
        constexpr float hopeless = -1e4;
        float factor = 1;
        scores = unscaled(scores, factor);
        const std::vector<Value>& inputs = node(scores).inputs;
        if (applies(scores, Function::tanh)) {
            found.primitive.cap = factor;
            scores = unscaled(inputs[0], factor);
        }
        if (as<MatMul>(scores)) {
            found.primitive.scale = factor;
            return scores;
        }
        if (factor != 1 || found.primitive.cap != 0) return {};
        const bool selects = applies(scores, Function::select) && number(inputs[2]).value_or(0) <= hopeless;
        if (!selects && !applies(scores, Function::add)) return {};
        for (const int data : {1, 0}) {
            CachedAttention masked = found;
            masked.masks.push_back(inputs[1 - data]);
            const std::optional<Value> product = product_behind(inputs[data], masked);
            if (!product) continue;
            found = masked;
            return product;
        }
        return {};
    }

    /// Sees through the broadcast that gives each head of keys to a group of neighbouring heads of queries.
    Value unrepeated(Value heads) const {
        if (!as<Reshape>(heads) || !as<Broadcast>(node(heads).inputs[0])) return heads;
        Value single = node(node(heads).inputs[0]).inputs[0];
        const Shape spread = shape(single);
        while (as<Reshape>(single)) single = node(single).inputs[0];
        Shape expected = shape(single);
        if (expected.size() != 4) return heads;
        expected.insert(expected.begin() + 2, 1);
        return spread == expected ? single : heads;
    }

    /// The new part of keys or values that follow the past.
    std::optional<Value> new_part(Value heads) const {
        heads = before_casts(unrepeated(before_casts(heads)));
        const std::vector<Value>& parts = node(heads).inputs;
        if (!as<Concat>(heads) || as<Concat>(heads)->axis != 2 || parts.size() != 2 ||
            !as<Input>(before_casts(parts[0])))
            return {};
        return parts[1];
    }

    std::optional<CachedAttention> complete(CachedAttention found, Value queries, Value keys,
                                            bool are_transposed, Value values) const {
        queries = unscaled(queries, found.primitive.scale);
        keys = unscaled(keys, found.primitive.scale);
        if (are_transposed) {
            if (!as<Permute>(keys) || as<Permute>(keys)->order != Integers{0, 1, 3, 2}) return {};
            keys = unscaled(node(keys).inputs[0], found.primitive.scale);
        }
        const std::optional<Value> new_keys = new_part(keys);
        const std::optional<Value> new_values = new_part(values);
        if (!new_keys || !new_values) return {};
        found.heads = {queries, *new_keys, *new_values};
        return found;
    }

    const std::vector<Topology::Impl::Node>& nodes_;
};

}  // namespace

std::vector<CachedAttention> find_cached_attentions(const Topology& topology) {
    const Recognizer recognizer(topology);
    std::vector<CachedAttention> found;
    for (std::size_t node = 0; node < topology.impl().nodes.size(); ++node)
        if (auto attention = recognizer.match({node})) found.push_back(std::move(*attention));
    return found;
}

}  // namespace clarion::onnx
