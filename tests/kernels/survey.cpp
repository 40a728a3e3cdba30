#include "survey.hpp"

#include "compiler/compiler.hpp"
#include "kernel_selector/problem_key.hpp"
#include "kernel_selector/selector.hpp"
#include "tests/graphs/graph.hpp"

#include <ranges>

namespace clarion::testing {
namespace {

std::map<std::string, void (*)(Graph&)>& graph_builders() {
    static std::map<std::string, void (*)(Graph&)> builders;
    return builders;
}

class Survey {
public:
    void add(const std::string& graph, const CompiledProgram& program) {
        for (const Step& step : program.preparation.steps) add(graph, step.selected);
        for (const Step& step : program.steps) add(graph, step.selected);
    }

    std::vector<SurveyedPlan> plans;

private:
    void add(const std::string& graph, const SelectedKernel& taken) {
        if (taken.info.kernel == "chain") plans.push_back({graph + ": chain", taken.plan});
        if (!seen_.insert(problem_key(*taken.problem)).second) return;
        // Naming the emulation lets it make offers.
        const Selection selection = select_kernel(*taken.problem, {"contraction_emulated"});
        const auto add_first_of_each = [&](const auto& offers) {
            std::set<std::string_view> kernels;
            for (const KernelOffer& offer : offers)
                if (kernels.insert(offer.kernel).second)
                    plans.push_back({graph + ": " + offer.label(), offer.offer.plan()});
        };
        add_first_of_each(selection.offers);
        if (selection.offers.size() > 1) add_first_of_each(std::views::reverse(selection.offers));
    }

    std::set<std::string> seen_;
};

}  // namespace

bool register_graph_test(const char* suite, const char* name, const char* /*file*/, int /*line*/,
                         void (*build)(Graph&)) {
    return graph_builders().emplace(std::string(suite) + "." + name, build).second;
}

std::vector<SurveyedPlan> survey_plans(const DeviceProfile& device) {
    Survey survey;
    for (const auto& [name, build] : graph_builders()) {
        Graph graph;
        build(graph);
        if (graph.needs_f64() && !device.has_f64) continue;
        for (const Precision precision :
             {Precision::model, Precision::f16, Precision::tf32, Precision::bf16}) {
            if ((precision == Precision::tf32 || precision == Precision::bf16) && !graph.suits_tensor_cores)
                continue;
            survey.add(name, compile(graph.topology, {device},
                                     {.precision = precision, .disabled_optimizations = {"chain"}}));
            if (device.groups_may_wait)
                survey.add(name, compile(graph.topology, {device}, {.precision = precision}));
        }
        if (!graph.half_kernels.empty())
            survey.add(name, compile(graph.topology, {device},
                                     {.precision = Precision::f16,
                                      .disabled_optimizations = {"chain"},
                                      .forced_kernels = graph.half_kernels}));
        survey.add(name,
                   compile(graph.topology, {device}, {.precision = Precision::f16, .pinned_shapes = 1}));
    }
    return std::move(survey.plans);
}

}  // namespace clarion::testing
