#include "compiler/passes/passes.hpp"
#include "core/errors.hpp"
#include "core/shape_rules.hpp"
#include "core/utility.hpp"
#include "kernel_selector/problem_key.hpp"
#include "kernel_selector/selector.hpp"

#include <numeric>

namespace clarion {
namespace {

bool needs_kernel(const Node& node) {
    const auto is_empty = [](const Result& result) { return element_count(result.shape()) == 0; };
    return !node.is_view() && !node.is<Input, Constant, Concat>() && !std::ranges::all_of(node.outputs, is_empty);
}

// The host takes about 7 us for a launch. Where nodes are longer on average it keeps ahead of the device,
// and a long node is better off with a launch, and kernels, of its own.
const double longest_mean_seconds = std::getenv("CHAIN_US") ? std::atof(std::getenv("CHAIN_US")) * 1e-6 : 9e-6;
constexpr double longest_stage_seconds = 25e-6;

class KernelSelection {
public:
    explicit KernelSelection(Compilation& compilation)
        : compilation_(compilation), graph_(compilation.graph), packs_(compilation.is_on("pack_weights")) {}

    void decide_on_chains() {
        // A chain needs NVIDIA's instructions, and has all its sizes and places in its code.
        if (!compilation_.is_on("chain") || compilation_.target.device.tensor_cores == TensorCores::none ||
            !std::ranges::all_of(graph_.storage, &Dimension::is_constant))
            return;
        std::vector<double> seconds;
        for (const Node& node : graph_.nodes)
            if (needs_kernel(node) && !node.is_constant)
                seconds.push_back(at_node(node.name, [&] { return estimate(problem_of(node)); }));
        chains_ = seconds.size() > 1 && std::reduce(seconds.begin(), seconds.end()) < seconds.size() * longest_mean_seconds;
    }

    void select(Node& node) {
        Problem problem = problem_of(node);
        node.kernel = at_node(node.name, [&] {
            problem.in_chain = chains_ && !node.is_constant && estimate(problem) < longest_stage_seconds;
            return decide(problem);
        });
        node.kernel->info.name = node.name;
        node.kernel->info.absorbed = node.absorbed;

        const std::vector<Layout>& demands = node.kernel->plan.inputs;
        for (std::size_t input = 0; input < demands.size(); ++input)
            if (demands[input] != node.inputs[input]->layout)
                graph_.set_input(node, input, reordered(node, *node.inputs[input], demands[input]));
    }

private:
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

    double estimate(const Problem& problem) {
        const auto [known, is_new] = estimates_.emplace(problem_key(problem), 0);
        if (is_new) known->second = select_kernel(problem, {}).offers.front().offer.seconds;
        return known->second;
    }

    const SelectedKernel& decide(const Problem& problem) {
        const std::string key = problem_key(problem);
        SelectedKernel& selected = selected_[key];
        if (selected.problem) return selected;
        std::vector<std::string> preferred = compilation_.options.forced_kernels;
        const KernelChoices& tuned = compilation_.target.tuned;
        if (const auto choice = tuned.find(key); choice != tuned.end()) preferred.push_back(choice->second);
        selected.problem = std::make_shared<const Problem>(problem);
        const Selection selection = select_kernel(*selected.problem, preferred);
        const KernelOffer& taken = selection.offers.front();
        selected.plan = taken.offer.plan();
        selected.info = {.primitive = std::string(name_of(problem.operation.primitive)),
                         .kernel = std::string(taken.kernel),
                         .parameters = taken.offer.parameters,
                         .declined = selection.declined};
        return selected;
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
    bool packs_;
    bool chains_ = false;
    std::map<std::string, double> estimates_;
    std::map<const Result*, std::vector<Result*>> copies_;
    std::map<std::string, SelectedKernel> selected_;
};

}  // namespace

void select_kernels(Compilation& compilation) {
    KernelSelection selection(compilation);
    selection.decide_on_chains();
    compilation.graph.for_each([&](Node& node) {
        if (needs_kernel(node)) selection.select(node);
    });
}

}  // namespace clarion
