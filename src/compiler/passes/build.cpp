#include "compiler/passes/passes.hpp"
#include "core/binding.hpp"
#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "core/topology.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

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
