#include "compiler/kernel_chooser.hpp"
#include "compiler/passes/passes.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

bool needs_kernel(const Node& node) {
    const auto is_empty = [](const Result& result) { return element_count(result.shape()) == 0; };
    return !node.is_view() && !node.is<Input, Constant, Concat>() &&
           !std::ranges::all_of(node.outputs, is_empty);
}

class KernelSelection {
public:
    explicit KernelSelection(Compilation& compilation)
        : compilation_(compilation),
          graph_(compilation.graph),
          chooser_(compilation.target, compilation.options),
          packs_(compilation.is_on("pack_weights")),
          owners_(constant_owners(graph_)) {}

    void decide_on_megakernels() {
        // A megakernel suits a narrow range of sizes. So in the general schedule, only inputs may change
        // size.
        std::vector<Dimension> storage = graph_.storage;
        for (const Result* input : graph_.inputs) storage[*input->storage] = 0;
        if (compilation_.is_general && !std::ranges::all_of(storage, &Dimension::is_constant)) return;
        std::vector<Problem> problems;
        for (const Node& node : graph_.nodes)
            if (needs_kernel(node) && !node.is_constant) problems.push_back(problem_of(node));
        merges_steps_ = chooser_.wants_megakernel(problems);
        if (merges_steps_) compilation_.is_provisional = false;
    }

    void select(Node& node) {
        Problem problem = problem_of(node);
        node.kernel = at_node(node.name, [&] {
            problem.in_megakernel = merges_steps_ && !node.is_constant && chooser_.suits_megakernel(problem);
            const SelectedKernel lasting = choose(node, problem);
            return compilation_.is_provisional && !node.is_constant ? stand_in_for(lasting) : lasting;
        });
        node.kernel->info.name = node.name;
        node.kernel->info.absorbed = node.absorbed;

        const std::vector<Layout>& demands = node.kernel->plan.inputs;
        for (std::size_t input = 0; input < demands.size(); ++input)
            if (demands[input] != node.inputs[input]->layout)
                graph_.set_input(node, input, reordered(node, *node.inputs[input], demands[input]));
    }

private:
    /// Gives up the best offer for one that can read the weights as the device holds them. While there are
    /// values to pack anew, only for one of the same kernel, since another may be far slower.
    SelectedKernel choose(const Node& node, const Problem& problem) {
        const SelectedKernel& best = chooser_.choose(problem);
        if (node.is_constant || !packs_anew(node, best.plan)) return best;
        const auto accepts = [&](const SelectedKernel& other) {
            return !packs_anew(node, other.plan) &&
                   (!compilation_.is_general || other.info.kernel == best.info.kernel);
        };
        return chooser_.choose(problem, accepts).value_or(best);
    }

    /// A provisional kernel that reads the weights as `lasting` does, since later schedules find them so.
    SelectedKernel stand_in_for(const SelectedKernel& lasting) {
        Problem problem = *lasting.problem;
        problem.is_provisional = true;
        const auto packs_alike = [&](const SelectedKernel& other) {
            return std::ranges::all_of(axis_range(0, problem.inputs.size()), [&](std::size_t input) {
                return !problem.packable[input] || other.plan.inputs[input] == lasting.plan.inputs[input];
            });
        };
        return chooser_.choose(problem, packs_alike).value_or(lasting);
    }

    /// True if the plan wants a second copy of some weights, in another layout.
    bool packs_anew(const Node& node, const KernelPlan& plan) const {
        const WeightIndex* const held = compilation_.target.weights;
        for (std::size_t index = 0; held && packs_ && index < plan.inputs.size(); ++index) {
            const Result& input = *node.inputs[index];
            if (!input.is_constant()) continue;
            const Result& owner = *owners_[*input.storage];
            const bool is_held = plan.inputs[index] == input.layout
                                     ? held->find(owner.recipe, owner.layout).has_value()
                                     : held->find(input.recipe, plan.inputs[index]).has_value();
            if (!is_held && (held->entries.contains(input.recipe) || held->entries.contains(owner.recipe)))
                return true;
        }
        return false;
    }

    Problem problem_of(const Node& node) const {
        const auto layouts = map(node.outputs, std::mem_fn(&Result::layout));
        return {.operation = node.operation,
                .inputs = map(node.inputs, [](const Result* input) { return input->layout; }),
                .packable =
                    map(node.inputs, [&](const Result* input) { return packs_ && input->is_constant(); }),
                .output = layouts.front(),
                .device = compilation_.target.device,
                .specialize = !node.is_constant,
                .further_outputs = {layouts.begin() + 1, layouts.end()}};
    }

    /// A copy of `source` in a dense layout, which all who demand that layout share.
    Result& reordered(const Node& user, Result& source, const Layout& layout) {
        for (Result* copy : copies_[&source])
            if (copy->layout == layout && (copy->is_constant() || !user.is_constant)) return *copy;
        Node& copy = graph_.add_copy(&user, source, layout.element);
        copy.is_constant = user.is_constant || (packs_ && source.is_constant());
        graph_.allocate(copy.output(), layout);
        select(copy);
        return *copies_[&source].emplace_back(&copy.output());
    }

    Compilation& compilation_;
    Graph& graph_;
    KernelChooser chooser_;
    bool packs_;
    std::vector<const Result*> owners_;
    bool merges_steps_ = false;
    std::map<const Result*, std::vector<Result*>> copies_;
};

}  // namespace

void select_kernels(Compilation& compilation) {
    KernelSelection selection(compilation);
    selection.decide_on_megakernels();
    compilation.graph.for_each([&](Node& node) {
        check_interrupt();
        if (needs_kernel(node)) selection.select(node);
    });
}

}  // namespace clarion
