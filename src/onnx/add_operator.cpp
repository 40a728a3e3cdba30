// The importer's lowerings, for topologies that are built in code.

#include "core/topology.hpp"
#include "core/utility.hpp"
#include "onnx/scope.hpp"

namespace clarion {
namespace {

/// Programs rely on this version's defaults, of which opset 29 changes HammingWindow's.
constexpr std::int64_t stable_opset = 28;

/// What a lowering sees of a value: a constant as it is, and anything else by its type.
Primitive stand_in(const Topology& topology, Value value) {
    const TensorType type = topology.type_of(value);
    const Primitive& primitive = topology.impl().nodes[value.node].primitive;
    return std::holds_alternative<Constant>(primitive) ? primitive : Input{type.element, type.shape};
}

onnx::Results lower(onnx::Scope& scope, const Operator& operation,
                    const std::vector<std::optional<Primitive>>& inputs) {
    require(contains(operator_names(), operation.name), "no operator is named '{}'", operation.name);
    onnx::Node node{.operator_name = operation.name};
    for (const auto& input : inputs) {
        node.inputs.push_back(input ? std::to_string(node.inputs.size()) : "");
        if (input) scope.tensors.emplace(node.inputs.back(), scope.context.builder.add(*input));
    }
    for (std::size_t index = 0; index < operation.output_count; ++index)
        node.outputs.push_back(fmt::format("output {}", index));
    for (const auto& [name, attribute] : operation.attributes)
        node.attributes[name] = std::visit([](const auto& held) { return onnx::Attribute(held); }, attribute);
    onnx::Results results = scope.lower(node);
    for (const onnx::Operand& result : results) result.value();  // A topology holds only tensors.
    return results;
}

}  // namespace

std::vector<Value> add_operator(Topology& topology, const std::string& name, const Operator& operation,
                                const std::vector<std::optional<Value>>& inputs) {
    const onnx::Model model{.opset = stable_opset};
    onnx::Context context{model, onnx::Builder(fmt::format("{}.", topology.impl().nodes.size()))};
    onnx::Scope scope(context);
    const onnx::Results results = at_node(name.empty() ? operation.name : name, [&] {
        require(!topology.find(name), "another node has this name");
        return lower(scope, operation, map(inputs, [&](const std::optional<Value>& input) {
                         return input ? std::optional(stand_in(topology, *input)) : std::nullopt;
                     }));
    });

    // The first steps are the stand-ins. The others have passed their shape rules, so adding cannot fail.
    std::vector<Value> places;
    for (const std::optional<Value>& input : inputs)
        if (input) places.push_back(*input);
    const auto place_of = [&](Value value) {
        return Value{places[value.node].node, places[value.node].output + value.output};
    };
    while (places.size() < context.builder.steps().size()) {
        const onnx::Builder::Step& step = context.builder.steps()[places.size()];
        places.push_back(topology.add("", step.primitive, map(step.inputs, place_of)));
    }
    std::vector<Value> outputs;
    for (std::size_t index = 0; index < operation.output_count; ++index)
        outputs.push_back(place_of(results[index].value()));
    if (!name.empty()) topology.add_name(name, outputs[0]);
    return outputs;
}

std::vector<std::string> operator_names() {
    return map(onnx::all_operators(), [](const auto& entry) { return entry.first; });
}

}  // namespace clarion
