#include "kernel_selector/selector.hpp"
#include "runner.hpp"
#include "runtime/program.hpp"
#include "runtime/tuning/trial.hpp"

namespace clarion::testing {
namespace {

/// The graph is one product with a depth of 24.
void expect_a_wrong_kernel_dropped(const Graph& graph) {
    const Device& device = test_engine().impl()->device;
    const Target target = target_of(test_engine().impl(), {.vendor_kernels = false});
    const SelectedKernel plain =
        compile(graph.topology, target, {.forced_kernels = {"contraction_plain"}}).steps.at(0).selected;
    const Problem& problem = *plain.problem;

    const std::string prelude = program_prelude(target.device, IndexWidth::narrow);
    const std::vector<BuiltKernel> tools = build_kernels(device, prelude, tuning_tools());
    TestBench bench(device, tools, problem);
    const auto seconds_of = [&](const KernelPlan& plan) {
        const Trial trial(problem, plan);
        return bench.run(trial, build_kernels(device, prelude, trial.program.kernels));
    };
    ASSERT_TRUE(seconds_of(plain.plan).has_value());

    KernelPlan tiled = select_kernel(problem, {"contraction_tiled"}).offers.front().offer.plan();
    EXPECT_TRUE(seconds_of(tiled).has_value());
    tiled.source.definitions += "#undef DEPTH\n#define DEPTH 20\n";
    EXPECT_FALSE(seconds_of(tiled).has_value());
}

TEST(Tuning, TimesARightKernelAndDropsAWrongOne) {
    Graph graph;
    graph.check("product", graph.add(MatMul{}, {graph.input({16, 24}), graph.input({24, 32})}));
    expect_a_wrong_kernel_dropped(graph);
}

TEST(Tuning, DoesSoForBytes) {
    Graph graph;
    const auto bytes = [&](const Shape& shape) { return graph.input(shape, {0, 2}, ElementType::u8); };
    const Value sums = graph.add(WideMatMul{}, {bytes({16, 24}), bytes({24, 32})});
    graph.check("levels", graph.add(Reorder{ElementType::u8}, {sums}));
    expect_a_wrong_kernel_dropped(graph);
}

}  // namespace
}  // namespace clarion::testing
