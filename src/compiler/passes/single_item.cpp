// Kernels for a symbolic batch are chosen for a large one. A batch of 1 needs small tiles and a megakernel,
// which has all its sizes in its code. So it gets steps of its own, over the same layouts and weights.

#include "compiler/kernel_chooser.hpp"
#include "compiler/passes/passes.hpp"
#include "core/shape_rules.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// Binds the batch to 1, if it is the only symbol. Otherwise empty.
Bindings single_item_of(const Graph& graph) {
    Bindings bindings;
    for (const Result* input : graph.inputs) {
        const Shape& shape = input->shape();
        if (is_constant(shape)) continue;
        if (!shape[0].symbol_name() || !is_constant({shape.begin() + 1, shape.end()})) return {};
        bindings[*shape[0].symbol_name()] = 1;
    }
    const auto holds = [&](const Guard& guard) {
        return guard.margin.substitute(bindings).is_non_negative();
    };
    return std::ranges::all_of(graph.guards.open, holds) ? bindings : Bindings{};
}

Layout pinned(Layout layout, const Bindings& bindings) {
    layout.shape = substitute(layout.shape, bindings);
    layout.strides = substitute(layout.strides, bindings);
    layout.offset = layout.offset.substitute(bindings);
    return layout;
}

std::vector<Layout> pinned(const std::vector<Layout>& layouts, const Bindings& bindings) {
    return map(layouts, [&](const Layout& layout) { return pinned(layout, bindings); });
}

Problem pinned(Problem problem, const Bindings& bindings) {
    substitute(problem.operation.primitive, bindings);
    problem.inputs = pinned(problem.inputs, bindings);
    problem.output = pinned(problem.output, bindings);
    problem.further_outputs = pinned(problem.further_outputs, bindings);
    return problem;
}

}  // namespace

void plan_single_item(Compilation& compilation) {
    Graph& graph = compilation.graph;
    const CompileOptions& options = compilation.options;
    // The schedule of states and of several queues is made for the general steps.
    if (!options.states.empty() || options.queue != QueueMode::in_order) return;
    const Bindings bindings = single_item_of(graph);
    if (bindings.empty()) return;

    std::vector<Node*> nodes;
    for (Node& node : graph.nodes)
        if (node.kernel && !node.is_constant) nodes.push_back(&node);
    std::vector<Problem> problems =
        map(nodes, [&](const Node* node) { return pinned(*node->kernel->problem, bindings); });
    const auto is_empty = [](const Problem& problem) { return element_count(problem.output.shape) == 0; };
    KernelChooser chooser(compilation.target, options);
    if (std::ranges::any_of(problems, is_empty) || !chooser.wants_megakernel(problems)) return;

    graph.single_item = bindings;
    for (std::size_t index = 0; Node* node : nodes) {
        Problem& problem = problems[index++];
        problem.in_megakernel = chooser.suits_megakernel(problem);
        node->single_item_kernel =
            chooser.choose(problem, pinned(node->kernel->plan.inputs, bindings)).value_or(*node->kernel);
        node->single_item_kernel->info.name = node->name;
    }
}

}  // namespace clarion
