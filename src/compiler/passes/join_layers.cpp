#include "compiler/passes/join_layers.hpp"

#include "core/utility.hpp"

#include <cmath>

namespace clarion {
namespace {

using Layers = std::vector<Node*>;

bool is_layer(const Node& node) {
    return node.is<Convolution, Pooling>() && !node.is_constant && node.layers.empty();
}

/// True if a convolution's result is the first input of a layer, and has no other use.
bool feeds(const Node& first, const Node* second) {
    const Result& result = first.output();
    return second && first.is<Convolution>() && is_layer(first) && is_layer(*second) &&
           result.sole_user() == second && result.users.size() == 1 && second->inputs[0] == &result;
}

/// The longest comes first.
std::vector<Layers> runs_around(Node& node) {
    if (!is_layer(node) || (node.is<Convolution>() && node.as<Convolution>()->groups == 1)) return {};
    Node* const before = node.inputs[0]->producer;
    Node* const after = node.output().sole_user();
    std::vector<Layers> runs;
    if (feeds(*before, &node) && feeds(node, after)) runs.push_back({before, &node, after});
    if (feeds(*before, &node)) runs.push_back({before, &node});
    if (feeds(node, after)) runs.push_back({&node, after});
    return runs;
}

/// What the joined layers spare. A kernel that the caller forces outweighs any time.
double gain_of(const Problem& joined, KernelChooser& chooser) {
    const double together = chooser.seconds_in_run(joined);
    if (std::isinf(together)) return 0;
    if (chooser.is_forced(joined)) return INFINITY;
    double apart = 0;
    for (const Problem& layer : joined.layers) {
        if (chooser.is_forced(layer)) return 0;
        apart += chooser.seconds_in_run(layer);
    }
    return apart - together;
}

/// The last node takes over the work of all, since all inputs exist in its place.
void merge(Graph& graph, const Layers& run, const Problem& joined) {
    Node& last = *run.back();
    std::vector<Result*> inputs{run.front()->inputs[0]};
    for (const Node* node : run) inputs.insert(inputs.end(), node->inputs.begin() + 1, node->inputs.end());
    for (auto node = run.rbegin() + 1; node != run.rend(); ++node) last.absorb_name(**node);
    last.operation = joined.operation;
    last.layers = joined.layers;
    graph.set_inputs(last, inputs);
}

}  // namespace

void join_layers(Graph& graph, KernelChooser& chooser) {
    graph.for_each([&](Node& node) {
        const std::vector<Layers> runs = runs_around(node);
        const std::vector<Problem> problems = map(runs, [&](const Layers& run) {
            return joined_problem(map(run, [&](const Node* layer) { return chooser.problem_of(*layer); }));
        });
        const auto gains = map(problems, [&](const Problem& problem) { return gain_of(problem, chooser); });
        const std::size_t best = std::ranges::max_element(gains) - gains.begin();
        if (best < gains.size() && gains[best] > 0) merge(graph, runs[best], problems[best]);
    });
}

}  // namespace clarion
