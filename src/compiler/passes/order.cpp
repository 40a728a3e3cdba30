#include "compiler/passes/passes.hpp"

#include <algorithm>

namespace clarion {
namespace {

/// A larger result would hold too much memory, and leave the cache, while it waits for its reader.
constexpr double most_early_bytes = 1 << 20;

void order_depth_first(Graph& graph) {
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

bool is_stage(const Node& node) { return node.kernel && node.kernel->problem->in_megakernel; }

bool has_own_launch(const Node& node) { return node.kernel && !node.is_constant && !is_stage(node); }

/// Neighbouring stages that wait for no other launch, as those of a mask do, join the first megakernel. They
/// move only all together, since that spares a launch.
void join_first_megakernel(Graph& graph) {
    const auto end = graph.nodes.end();
    auto launch = std::ranges::find_if(graph.nodes, has_own_launch);
    if (std::none_of(graph.nodes.begin(), launch, is_stage)) return;

    std::set<const Node*> late;
    const auto is_late = [&](const Result* result) { return late.contains(result->producer); };
    const auto is_large = [&](const Result& result) {
        return typical(graph.storage[*result.storage]) > most_early_bytes;
    };
    const auto must_stay = [&](const Node& node) {
        return is_stage(node) && (late.contains(&node) || std::ranges::any_of(node.outputs, is_large));
    };
    while (launch != end) {
        const std::ranges::subrange run(launch, std::find_if(std::next(launch), end, has_own_launch));
        const auto hold_back = [&](auto stays) {
            for (const Node& node : run)
                if (stays(node) || std::ranges::any_of(node.inputs, is_late)) late.insert(&node);
        };
        hold_back(has_own_launch);
        if (std::ranges::any_of(run, must_stay)) hold_back(is_stage);
        launch = run.end();
    }
    graph.nodes.sort(
        [&](const Node& one, const Node& other) { return !late.contains(&one) && late.contains(&other); });
}

}  // namespace

void order_nodes(Compilation& compilation) {
    order_depth_first(compilation.graph);
    join_first_megakernel(compilation.graph);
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
