#include "compiler/passes/passes.hpp"

#include <algorithm>

namespace clarion {

void order_depth_first(Compilation& compilation) {
    Graph& graph = compilation.graph;
    std::vector<const Node*> last_nodes;
    for (const Node& node : graph.nodes)
        if (std::ranges::all_of(node.outputs, [](const Result& result) { return result.users.empty(); }))
            last_nodes.push_back(&node);

    // With a stack of its own, since a graph can be deeper than the thread's.
    std::set<const Node*> seen;
    std::vector<std::pair<const Node*, std::size_t>> path;
    for (const Node* last : last_nodes) {
        for (path.emplace_back(last, 0); !path.empty();) {
            auto& [node, visited_inputs] = path.back();
            if (visited_inputs == node->inputs.size()) {
                graph.move_to_end(*node);
                path.pop_back();
            } else if (const Node* producer = node->inputs[visited_inputs++]->producer;
                       seen.insert(producer).second) {
                path.emplace_back(producer, 0);
            }
        }
    }
}

void alternate_directions(Compilation& compilation) {
    bool is_backward = false;
    for (Node& node : compilation.graph.nodes) {
        if (!node.kernel || !node.kernel->plan.source.is_reversible) continue;
        node.kernel->plan.sizes.back() = is_backward ? 1 : 0;
        is_backward = !is_backward;
    }
}

}  // namespace clarion
