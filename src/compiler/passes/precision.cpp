#include "compiler/kept_nodes.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "compiler/passes/wide_values.hpp"

#include <algorithm>

namespace clarion {
namespace {

/// The nodes that do some of the work of those that the caller wants in f32.
std::set<const Node*> named_wide(const Compilation& compilation) {
    const std::set<std::string> names = kept_nodes(compilation.topology, compilation.options);
    // The passes name the parts of a node NAME/PART.
    const auto is_kept = [&](std::string name) {
        while (!names.contains(name) && name.find('/') != std::string::npos) name.resize(name.rfind('/'));
        return names.contains(name);
    };
    std::set<const Node*> named;
    for (const Node& node : compilation.graph.nodes)
        if (is_kept(node.name) || std::ranges::any_of(node.absorbed, is_kept)) named.insert(&node);
    return named;
}

/// Adds to the results that stay in f32 under a narrow precision.
void keep_wide(const Graph& graph, const std::set<const Node*>& named, std::set<const Result*>& kept) {
    for (const Node* node : named)
        for (const Result& result : node->outputs) kept.insert(origin_of(&result));
    for (const Graph::Output& output : graph.outputs)
        if (output.port.type.element == ElementType::f32) kept.insert(origin_of(output.result));
    // Weights are rounded once, when they are packed.
    for (const Node& node : graph.nodes)
        if (node.is_constant) kept.insert(&node.output());
}

bool is_ordinary_float(ElementType element) {
    return element == ElementType::f32 || element == ElementType::f16;
}

ElementType element_for(Precision precision) {
    return precision == Precision::f16    ? ElementType::f16
           : precision == Precision::bf16 ? ElementType::bf16
                                          : ElementType::f32;
}

Products products_for(Precision precision) {
    return precision == Precision::model  ? Products::split
           : precision == Precision::tf32 ? Products::tf32
                                          : Products::exact;
}

/// The element types of the inputs of each custom kernel, which is written for just those.
std::map<Node*, std::vector<ElementType>> custom_inputs(Graph& graph) {
    std::map<Node*, std::vector<ElementType>> declared;
    for (Node& node : graph.nodes)
        if (node.is<CustomKernel>())
            for (const Result* input : node.inputs) declared[&node].push_back(input->layout.element);
    return declared;
}

}  // namespace

void assign_precision(Compilation& compilation) {
    Graph& graph = compilation.graph;
    const CompileOptions& options = compilation.options;
    const auto chosen = [&](ElementType declared) {
        if (options.precision == Precision::model || !is_ordinary_float(declared)) return declared;
        return element_for(options.precision);
    };
    const bool is_narrow = element_for(options.precision) != ElementType::f32;
    WideValues wide = find_wide_values(graph);

    const auto declared_inputs = custom_inputs(graph);
    if (options.convert_ports) {
        for (Result* input : graph.inputs) input->layout.element = chosen(input->layout.element);
        for (Graph::Output& output : graph.outputs)
            output.port.type.element = chosen(output.port.type.element);
    }

    const std::set<const Node*> named = named_wide(compilation);
    wide.nodes.insert(named.begin(), named.end());
    keep_wide(graph, named, wide.results);
    for (Node& node : graph.nodes) {
        if (node.is<Input, Constant, CustomKernel>()) continue;
        const bool is_exact = node.is_constant || wide.nodes.contains(&node);
        const ElementType declared = node.operation.epilogue.front().element;
        node.operation.precision = is_narrow && is_exact ? declared : chosen(declared);
        if (!is_exact && node.operation.precision == ElementType::f32 &&
            node.is<Convolution, MatMul, Attention, Recurrent>())
            node.operation.products = products_for(options.precision);
        for (Result& result : node.outputs) {
            if (node.is_view())
                result.layout.element = node.inputs[0]->layout.element;
            else if (!is_narrow || !wide.results.contains(&result))
                result.layout.element = chosen(result.layout.element);
        }
    }
    graph.for_each([&](Node& node) {
        for (std::size_t index = 0; node.is<CustomKernel>() && index < node.inputs.size(); ++index) {
            const ElementType element = declared_inputs.at(&node)[index];
            if (node.inputs[index]->layout.element != element)
                graph.set_input(node, index, graph.add_copy(&node, *node.inputs[index], element).output());
        }
    });
}

}  // namespace clarion
