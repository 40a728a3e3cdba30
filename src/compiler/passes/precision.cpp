#include "compiler/passes/passes.hpp"

namespace clarion {
namespace {

/// The result that a kernel writes, behind any views.
const Result* origin_of(const Result* result) {
    while (result->producer->is_view()) result = result->producer->inputs[0];
    return result;
}

/// The results that stay in f32 under f16.
std::set<const Result*> kept_wide(const Graph& graph) {
    std::set<const Result*> kept;
    for (const Graph::Output& output : graph.outputs)
        if (output.port.type.element == ElementType::f32) kept.insert(origin_of(output.result));
    for (const Node& node : graph.nodes) {
        // Weights are rounded once, when they are packed.
        if (node.is_constant) kept.insert(&node.output());
        // A mask of f32's lowest value would become -inf, which means something else for a whole row.
        if (node.is<Attention>() && node.operation.arity == 4) kept.insert(origin_of(node.inputs[3]));
    }
    return kept;
}

bool is_ordinary_float(ElementType element) {
    return element == ElementType::f32 || element == ElementType::f16;
}

}  // namespace

void assign_precision(Compilation& compilation) {
    Graph& graph = compilation.graph;
    const CompileOptions& options = compilation.options;
    const auto chosen = [&](ElementType declared) {
        if (options.precision == Precision::model || !is_ordinary_float(declared)) return declared;
        return options.precision == Precision::f16 ? ElementType::f16 : ElementType::f32;
    };

    if (options.convert_ports) {
        for (Result* input : graph.inputs) input->layout.element = chosen(input->layout.element);
        for (Graph::Output& output : graph.outputs)
            output.port.type.element = chosen(output.port.type.element);
    }

    const auto kept = options.precision == Precision::f16 ? kept_wide(graph) : std::set<const Result*>();
    for (Node& node : graph.nodes) {
        if (node.is<Input, Constant>()) continue;
        node.operation.precision = node.operation.epilogue.front().element;
        if (!node.is_constant || kept.empty()) node.operation.precision = chosen(node.operation.precision);
        for (Result& result : node.outputs) {
            if (node.is_view())
                result.layout.element = node.inputs[0]->layout.element;
            else if (!kept.contains(&result))
                result.layout.element = chosen(result.layout.element);
        }
    }
}

}  // namespace clarion
