#include "compiler/passes/passes.hpp"

namespace clarion {

void merge_reshapes(Compilation& compilation) {
    Graph& graph = compilation.graph;
    graph.for_each([&](Node& node) {
        if (!node.is<Reshape>() || node.is_constant || !node.inputs[0]->producer->is<Reshape>()) return;
        Result& source = *node.inputs[0]->producer->inputs[0];
        if (source.shape() == node.output().shape())
            graph.replace(node, source);
        else
            graph.set_input(node, 0, source);
    });
}

}  // namespace clarion
