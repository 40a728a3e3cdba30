#include "compiler/kernel_chooser.hpp"
#include "compiler/passes/half_tensor_cores.hpp"
#include "compiler/passes/join_layers.hpp"
#include "compiler/passes/map_masks.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "core/utility.hpp"
#include "kernel_selector/problem_key.hpp"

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

    void run() {
        decide_on_megakernels();
        if (compilation_.is_on("join_layers") && !compilation_.is_provisional &&
            can_join_layers(compilation_)) {
            join_layers(graph_, chooser_);
            join_norms(graph_, chooser_);
        }
        if (compilation_.is_on("map_masks") && !compilation_.is_provisional &&
            compilation_.target.device.has(MatrixInstruction::mma_sync))
            map_masks(graph_, chooser_);
        graph_.for_each([&](Node& node) {
            check_interrupt();
            if (needs_kernel(node)) select(node);
        });
    }

private:
    void decide_on_megakernels() {
        // A megakernel suits a narrow range of sizes. So in the general schedule, only inputs may change
        // size.
        std::vector<Dimension> storage = graph_.storage;
        for (const Result* input : graph_.inputs) storage[*input->storage] = 0;
        if (compilation_.is_general && !std::ranges::all_of(storage, &Dimension::is_constant)) return;
        std::vector<Problem> problems;
        for (const Node& node : graph_.nodes)
            if (needs_kernel(node) && !node.is_constant) problems.push_back(chooser_.problem_of(node));
        if (chooser_.decide_on_megakernel(problems)) compilation_.is_provisional = false;
    }

    void select(Node& node) {
        node.kernel = at_node(node.name, [&] {
            const SelectedKernel lasting = choose(node, chooser_.placed(chooser_.problem_of(node)));
            return compilation_.is_provisional && !node.is_constant ? stand_in_for(lasting) : lasting;
        });
        node.kernel->info.name = node.name;
        node.kernel->info.absorbed = node.absorbed;

        const std::vector<Layout>& demands = node.kernel->plan.inputs;
        for (std::size_t input = 0; input < demands.size(); ++input)
            if (demands[input] != node.inputs[input]->layout)
                graph_.set_input(node, input, reordered(node, *node.inputs[input], demands[input]));
    }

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
        const auto [known, is_new] = stand_ins_.try_emplace(
            problem_key(problem) + lasting.info.kernel + lasting.info.parameters, lasting);
        if (!is_new) return known->second;
        problem.is_provisional = true;
        const auto packs_alike = [&](const SelectedKernel& other) {
            return std::ranges::all_of(axis_range(0, problem.inputs.size()), [&](std::size_t input) {
                return !problem.packable[input] || other.plan.inputs[input] == lasting.plan.inputs[input];
            });
        };
        known->second = chooser_.choose(problem, packs_alike).value_or(lasting);
        return known->second;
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
    std::map<const Result*, std::vector<Result*>> copies_;
    /// By problem and lasting offer.
    std::map<std::string, SelectedKernel> stand_ins_;
};

}  // namespace

void select_kernels(Compilation& compilation) { KernelSelection(compilation).run(); }

}  // namespace clarion
