#include "api/c/boundary.hpp"

using namespace clarion;
using namespace clarion::c;

namespace {

Value value_from_c(clarion_value value) { return {value.node, value.output}; }

clarion_value value_to_c(Value value) { return {value.node, value.output}; }

/// Operators take a list of one item for a single value, and integers for floats.
OperatorAttribute operator_attribute(const Attribute& attribute) {
    const auto has = [&]<typename Kind>(std::type_identity<Kind>) {
        return std::ranges::any_of(attribute,
                                   [](const Item& item) { return std::holds_alternative<Kind>(item); });
    };
    if (has(std::type_identity<Tensor>())) return items::read_field<Tensor>(attribute);
    if (has(std::type_identity<std::string>())) return items::read_field<std::vector<std::string>>(attribute);
    if (has(std::type_identity<double>())) return items::read_field<std::vector<float>>(attribute);
    return items::read_field<Integers>(attribute);
}

}  // namespace

clarion_status clarion_topology_create(clarion_topology** topology) {
    return give_handle(topology, [] { return Topology(); });
}

clarion_status clarion_topology_load_onnx(const char* path, const clarion_attribute* options,
                                          clarion_topology** topology) {
    return give_handle(
        topology, [&] { return load_onnx(text(path, "path"), read_fields<OnnxOptions>(from_c(options))); });
}

clarion_status clarion_query_onnx(const char* path, const clarion_attribute* options,
                                  void (*answer)(const char*, const char*, const char*, void*),
                                  void* context) {
    return guarded([&] {
        present(answer, "answer");
        for (const NodeSupport& node :
             query_onnx(text(path, "path"), read_fields<OnnxOptions>(from_c(options))))
            answer(node.name.c_str(), node.operator_name.c_str(), node.refusal.c_str(), context);
    });
}

clarion_status clarion_topology_save(const clarion_topology* topology, const char* path) {
    return guarded([&] { save_topology(text(path, "path"), unwrap(topology)); });
}

clarion_status clarion_topology_load(const char* path, clarion_topology** topology) {
    return give_handle(topology, [&] { return load_topology(text(path, "path")); });
}

void clarion_topology_release(clarion_topology* topology) { delete topology; }

clarion_status clarion_topology_add(clarion_topology* topology, const char* name, const char* primitive,
                                    const clarion_attribute* attributes, const clarion_value* inputs,
                                    size_t input_count, clarion_value* value) {
    return give(value, [&] {
        const std::string node = name == nullptr ? "" : name;
        Primitive made =
            at_node(node, [&] { return make_primitive(text(primitive, "primitive"), from_c(attributes)); });
        const auto sources = map(list(inputs, input_count, "inputs"), value_from_c);
        return value_to_c(unwrap(topology).add(node, std::move(made), sources));
    });
}

clarion_status clarion_topology_add_operator(clarion_topology* topology, const char* name,
                                             const char* operator_name, const clarion_attribute* attributes,
                                             const clarion_value* inputs, size_t input_count,
                                             clarion_value* outputs, size_t output_count) {
    return guarded([&] {
        const std::span results = list(outputs, output_count, "outputs");
        Operator operation{.name = text(operator_name, "operator_name"), .output_count = output_count};
        for (const auto& [key, attribute] : from_c(attributes))
            operation.attributes[key] = operator_attribute(attribute);
        const auto sources = map(list(inputs, input_count, "inputs"), [](clarion_value input) {
            return input.node == SIZE_MAX ? std::nullopt : std::optional(value_from_c(input));
        });
        std::ranges::transform(
            add_operator(unwrap(topology), name == nullptr ? "" : name, operation, sources), results.begin(),
            value_to_c);
    });
}

clarion_status clarion_topology_add_output(clarion_topology* topology, const char* name,
                                           clarion_value value) {
    return guarded([&] { unwrap(topology).add_output(text(name, "name"), value_from_c(value)); });
}

clarion_status clarion_topology_find(const clarion_topology* topology, const char* name,
                                     clarion_value* value) {
    return give(value, [&] {
        const std::optional<Value> found = unwrap(topology).find(text(name, "name"));
        require(found.has_value(), "no node is named '{}'", name);
        return value_to_c(*found);
    });
}

clarion_status clarion_topology_type_of(clarion_topology* topology, clarion_value value, clarion_type* type) {
    return give(type,
                [&] { return to_c(unwrap(topology).type_of(value_from_c(value)), handle(topology).texts); });
}

clarion_status clarion_topology_inputs(clarion_topology* topology, const clarion_port** ports,
                                       size_t* count) {
    return guarded([&] {
        clarion_topology& self = handle(topology);
        give_list(self.inputs = to_c(self.value.inputs(), self.texts), ports, count);
    });
}

clarion_status clarion_topology_outputs(clarion_topology* topology, const clarion_port** ports,
                                        size_t* count) {
    return guarded([&] {
        clarion_topology& self = handle(topology);
        give_list(self.outputs = to_c(self.value.outputs(), self.texts), ports, count);
    });
}
