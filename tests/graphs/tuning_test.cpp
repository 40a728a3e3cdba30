#include "kernel_selector/selector.hpp"
#include "runner.hpp"
#include "runtime/program.hpp"
#include "runtime/tuning/trial.hpp"

namespace clarion::testing {
namespace {

TEST(Tuning, TimesARightKernelAndDropsAWrongOne) {
    Graph graph;
    graph.check("product", graph.add(MatMul{}, {graph.input({16, 24}), graph.input({24, 32})}));
    const Device& device = test_engine().impl()->device;
    const Target target = target_of(test_engine().impl(), {.vendor_kernels = false});
    const SelectedKernel plain = compile(graph.topology, target, plain_options()).steps.at(0).selected;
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

}  // namespace
}  // namespace clarion::testing
