#include "api/c/boundary.hpp"

using namespace clarion;
using namespace clarion::c;

namespace {

Value value_from_c(clarion_value value) { return {value.node, value.output}; }

clarion_value value_to_c(Value value) { return {value.node, value.output}; }

}  // namespace

clarion_status clarion_topology_create(clarion_topology** topology) {
    return give_handle(topology, [] { return Topology(); });
}

clarion_status clarion_topology_load_onnx(const char* path, const clarion_attribute* options,
                                          clarion_topology** topology) {
    return give_handle(topology, [&] {
        items::refuse_unknown(from_c(options), {});
        return load_onnx(text(path, "path"));
    });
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
