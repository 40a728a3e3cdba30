#include "compiler/passes/passes.hpp"
#include "kernel_selector/problem_key.hpp"

namespace clarion {

void merge_duplicates(Compilation& compilation) {
    // Weights are never read, but each use of a scalar is often a constant of its own.
    constexpr std::size_t largest_compared_constant = 64;
    Graph& graph = compilation.graph;
    std::map<std::pair<std::string, std::vector<Result*>>, Node*> first_of;
    graph.for_each([&](Node& node) {
        const auto* constant = node.as<Constant>();
        if (node.is<Input>() || node.outputs.size() > 1) return;
        if (constant && constant->value.bytes().size() > largest_compared_constant) return;
        const auto [first, is_new] =
            first_of.emplace(std::pair(primitive_key(node.operation.primitive), node.inputs), &node);
        if (!is_new) graph.replace(node, first->second->output());
    });
}

}  // namespace clarion
