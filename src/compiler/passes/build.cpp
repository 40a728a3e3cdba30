#include "compiler/passes/passes.hpp"
#include "core/binding.hpp"
#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "core/topology.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

using NamedValues = std::vector<std::pair<std::string, Value>>;

Bindings pin_symbols(const std::vector<Port>& inputs, const std::map<std::string, Shape>& shapes) {
    Bindings bindings;
    for (const auto& [name, shape] : shapes) {
        const auto input = std::ranges::find(inputs, name, &Port::name);
        require(input != inputs.end(), "a shape is given for '{}', which is no input", name);
        const auto is_size = [](const Dimension& size) { return size.is_constant() && size.value() >= 0; };
        require(std::ranges::all_of(shape, is_size), "{} is no constant shape for the input '{}'", shape,
                name);
        bind_symbols(input->type.shape, shape, bindings);
    }
    for (const Port& input : inputs) {
        const auto given = shapes.find(input.name);
        if (given != shapes.end()) check_shape(input, given->second, bindings);
    }
    return bindings;
}

NamedValues wanted_outputs(const Topology& topology, const std::vector<std::string>& names) {
    if (names.empty()) {
        require(!topology.impl().outputs.empty(), "the topology has no outputs");
        return topology.impl().outputs;
    }
    NamedValues outputs;
    for (const std::string& name : names) {
        require(std::ranges::count(names, name) == 1, "the output '{}' is asked for twice", name);
        const std::optional<Value> value = topology.find(name);
        require(value.has_value(), "no node is named '{}'", name);
        outputs.emplace_back(name, *value);
    }
    return outputs;
}

std::vector<bool> reachable_from(const NamedValues& outputs, const Topology::Impl& topology) {
    std::vector<bool> reached(topology.nodes.size());
    for (const auto& output : outputs) reached[output.second.node] = true;
    for (std::size_t node = reached.size(); node-- > 0;)
        if (reached[node])
            for (const Value input : topology.nodes[node].inputs) reached[input.node] = true;
    return reached;
}

}  // namespace

void build(Compilation& compilation) {
    const Topology::Impl& topology = compilation.topology.impl();
    const Bindings bindings = pin_symbols(compilation.topology.inputs(), compilation.options.shapes);
    const NamedValues outputs = wanted_outputs(compilation.topology, compilation.options.outputs);
    const std::vector<bool> needed = reachable_from(outputs, topology);
    const bool trims = compilation.is_on("trim");

    Graph& graph = compilation.graph;
    std::vector<Node*> copies(topology.nodes.size());
    const auto result_of = [&](Value value) { return &copies[value.node]->outputs[value.output]; };
    for (std::size_t index = 0; index < topology.nodes.size(); ++index) {
        const Topology::Impl::Node& node = topology.nodes[index];
        const bool is_input = std::holds_alternative<Input>(node.primitive);
        if (trims && !needed[index] && !is_input) continue;
        Primitive primitive = node.primitive;
        substitute(primitive, bindings);
        copies[index] = &graph.add(nullptr, node.name, std::move(primitive), map(node.inputs, result_of));
        if (is_input) graph.inputs.push_back(&copies[index]->output());
    }
    for (const auto& [name, value] : outputs) {
        graph.outputs.push_back({{name, result_of(value)->type()}});
        graph.set_output(graph.outputs.size() - 1, *result_of(value));
    }
}

}  // namespace clarion
