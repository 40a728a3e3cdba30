// What the compiler makes of a graph for a Hopper card, which need not be there. The graph tests check
// results.

#include "compiler/compiler.hpp"
#include "core/utility.hpp"
#include "kernel_selector/problem_key.hpp"
#include "tests/graphs/graph.hpp"
#include "tests/kernels/profiles.hpp"

#include <gtest/gtest.h>

namespace clarion::testing {
namespace {

using Names = std::vector<std::string>;

Target hopper() { return {named_profiles().at("h200")}; }

CompileOptions halves(std::set<std::string> disabled = {}) {
    return {
        .precision = Precision::f16, .convert_ports = true, .disabled_optimizations = std::move(disabled)};
}

Names kernels_of(const std::vector<Step>& steps) {
    return map(steps, [](const Step& step) { return step.selected.info.kernel; });
}

/// Matmuls through these widths, each with a bias and a ReLU.
Topology perceptron(const Dimension& batch, const Integers& widths) {
    Graph graph;
    Value value = graph.input({batch, widths[0]});
    for (std::size_t layer = 1; layer < widths.size(); ++layer) {
        const Value weights = graph.weights({widths[layer], widths[layer - 1]});
        value = graph.apply(Function::relu,
                            {graph.add(FullyConnected{}, {value, weights, graph.weights({widths[layer]})})});
    }
    graph.check("result", value);
    return graph.topology;
}

TEST(Passes, BiasResidualAndActivationJoinTheirConvolution) {
    Graph graph;
    const Value first = graph.convolve(graph.input({64, 32, 56, 56}), {32, 32, 3, 3}, {square_window(1)});
    const Value second = graph.convolve(first, {32, 32, 3, 3}, {square_window(1)});
    graph.check("result", graph.apply(Function::relu, {graph.apply(Function::add, {first, second})}));
    // The first launch puts the input's channels last.
    EXPECT_EQ(kernels_of(compile(graph.topology, hopper(), halves()).steps),
              (Names{"pointwise", "contraction_halo", "contraction_halo"}));
    EXPECT_GT(compile(graph.topology, hopper(), halves({"fuse"})).steps.size(), 4);
}

TEST(Passes, ProjectionsOfTheSameDataMerge) {
    Graph graph;
    const Value data = graph.input({4096, 64});
    const auto project = [&] {
        const Value product = graph.add(MatMul{}, {data, graph.weights({64, 64})});
        const Value sum = graph.apply(Function::add, {product, graph.weights({64})});
        return graph.add(Reshape{{4096, 2, 32}}, {sum});
    };
    graph.check("result", graph.apply(Function::multiply, {project(), project()}));
    const auto matmuls = [&](const CompileOptions& options) {
        return std::ranges::count(compile(graph.topology, hopper(), options).nodes, "matmul",
                                  &NodeInfo::primitive);
    };
    EXPECT_EQ(matmuls(halves()), 1);
    EXPECT_EQ(matmuls(halves({"merge_matmuls"})), 2);
}

TEST(Passes, AProjectionShortcutJoinsTheLastConvolutionOfALargeBlock) {
    const auto convolutions = [](std::int64_t batch) {
        Graph graph;
        const Value shortcut =
            graph.convolve(graph.input({batch, 32, 56, 56}), {128, 32, 1, 1}, {square_window(0, 2)});
        const Value branch = graph.convolve(graph.input({batch, 16, 28, 28}), {128, 16, 1, 1});
        graph.check("result", graph.apply(Function::add, {shortcut, branch}));
        return std::ranges::count(compile(graph.topology, hopper(), halves()).nodes, "convolution",
                                  &NodeInfo::primitive);
    };
    EXPECT_EQ(convolutions(64), 1);
    EXPECT_EQ(convolutions(1), 2);
}

TEST(Passes, ANormalisationLeavesItsScaleAndShiftToTheMatmulsAfterIt) {
    const auto operands = [](bool is_also_an_output) {
        Graph graph;
        const Value scaled =
            graph.apply(Function::multiply,
                        {graph.add(Normalize{{1}}, {graph.input({65536, 512})}), graph.weights({512})});
        const Value shifted = graph.apply(Function::add, {scaled, graph.weights({512})});
        graph.check("layer", graph.add(MatMul{}, {shifted, graph.weights({512, 64})}));
        if (is_also_an_output) graph.check("shifted", shifted);
        return compile(graph.topology, hopper(), halves()).steps.at(0).selected.problem->inputs.size() - 1;
    };
    EXPECT_EQ(operands(false), 0);
    EXPECT_EQ(operands(true), 2);
}

TEST(Passes, AMatMulComputesOnlyTheRowsThatAreKept) {
    const auto rows = [](const Integers& kept) {
        Graph graph;
        const Value tokens = graph.input({64, 50, 32});
        const Value sum =
            graph.apply(Function::add, {tokens, graph.add(MatMul{}, {tokens, graph.weights({32, 32})})});
        for (const std::int64_t token : kept)
            graph.check(std::to_string(token), graph.add(Slice{1, token, 1}, {sum}));
        return compile(graph.topology, hopper(), halves({"chain"}))
            .steps.at(0)
            .selected.problem->output.shape[1];
    };
    EXPECT_EQ(rows({7}), 1);
    EXPECT_EQ(rows({7, 8}), 50);
}

TEST(Passes, AMaskThatIsTheSameForAllQueriesStaysOneRow) {
    const auto mask_stride = [](std::int64_t first_position) {
        Graph graph;
        const Value positions = graph.add(Reshape{{128, 1}}, {graph.add(Range{first_position, 128})});
        const Value zero = graph.constant(Tensor::of_doubles({}, {0}).convert(ElementType::i64));
        const Value seen =
            graph.apply(Function::logical_and, {graph.apply(Function::greater_equal, {positions, zero}),
                                                graph.input({512, 1, 128}, {}, ElementType::boolean)});
        const Value mask = graph.apply(Function::select, {seen, graph.scalar(0), graph.scalar(-1e9F)});
        const Value rows = graph.input({512, 128, 64});
        graph.check("result", graph.add(Attention{1}, {rows, rows, rows, mask}));
        return compile(graph.topology, hopper(), halves({"chain"}))
            .steps.back()
            .selected.problem->inputs.at(3)
            .strides[1];
    };
    EXPECT_EQ(mask_stride(0), 0);
    EXPECT_EQ(mask_stride(-1), 128);
}

TEST(Passes, AFirstLayerMergesItsPixelsOnlyForHalvesOnTensorCores) {
    Graph graph;
    graph.check("result",
                graph.convolve(graph.input({64, 3, 224, 224}), {64, 3, 7, 7}, {square_window(3, 2)}));
    const auto filters = [&](const CompileOptions& options) {
        return compile(graph.topology, hopper(), options).steps.back().selected.problem->inputs.at(1).shape;
    };
    EXPECT_EQ(filters(halves()), (Shape{64, 8, 7, 4}));
    EXPECT_EQ(filters({.precision = Precision::tf32}), (Shape{64, 4, 7, 7}));
}

TEST(Chains, TakeShortNodesOnly) {
    const Integers widths{1024, 1024, 1024, 1024};
    EXPECT_EQ(kernels_of(compile(perceptron(1, widths), hopper(), halves()).steps), Names{"chain"});
    EXPECT_EQ(compile(perceptron(1, widths), hopper(), halves({"chain"})).steps.size(), 3);
    EXPECT_EQ(kernels_of(compile(perceptron(16384, widths), hopper(), halves()).steps),
              Names(3, "contraction_persistent"));
    EXPECT_EQ(compile(perceptron(1, widths), Target{}, halves()).steps.size(), 3);
}

TEST(Chains, RunBranchesSideBySide) {
    Graph graph;
    const auto branch = [&](std::int64_t width) {
        const Value hidden = graph.add(FullyConnected{}, {graph.input({1, 64}), graph.weights({width, 64})});
        return graph.add(FullyConnected{},
                         {graph.apply(Function::relu, {hidden}), graph.weights({64, width})});
    };
    for (const std::int64_t width : {64, 128, 192}) graph.check(std::to_string(width), branch(width));
    const std::vector<Step> steps = compile(graph.topology, hopper(), halves()).steps;
    ASSERT_EQ(steps.size(), 1);
    EXPECT_TRUE(steps[0].selected.info.parameters.starts_with("stages=6 phases=2 "))
        << steps[0].selected.info.parameters;
}

TEST(Chains, AlignTheirBasesAfterAnyStage) {
    Graph graph;
    // This cell takes 180 bytes of local memory.
    const Value states =
        graph.add(Recurrent{Cell::lstm}, {graph.input({4, 1, 20}), graph.weights({20, 5}),
                                          graph.input({1, 10}), graph.given(Tensor::of_integers({1}, {4}))});
    graph.check("reversed", graph.add(Permute{{2, 1, 0}}, {graph.add(Softmax{2}, {states})}));
    const std::vector<Step> steps =
        compile(graph.topology, hopper(), {.forced_kernels = {"rows_plain"}}).steps;
    ASSERT_EQ(kernels_of(steps), Names{"chain"});
    EXPECT_EQ(steps[0].selected.plan.source.local_bytes % 8, 0);
}

TEST(Chains, ServeASymbolicBatchOfOneWithTheSameWeights) {
    const Topology topology = perceptron(Dimension::symbol("batch"), {256, 256, 256});
    const CompiledProgram general = compile(topology, hopper(), halves());
    EXPECT_EQ(general.steps.size(), 2);

    const WeightIndex weights{general.weights, 1};
    Target target = hopper();
    target.weights = &weights;
    const CompiledProgram single =
        compile_pinned(*general.outline, single_item_of(general).value(), target, halves());
    EXPECT_EQ(kernels_of(single.steps), Names{"chain"});
    EXPECT_TRUE(single.preparation.steps.empty());
    EXPECT_TRUE(single.preparation.uploads.empty());
}

TEST(Selection, LargeMatmulsShareAKernelAndAlternate) {
    CompileOptions options = halves();
    options.forced_kernels = {"contraction_persistent tile=128x128 teams=2"};
    const std::vector<Step> steps =
        compile(perceptron(16384, {512, 1024, 768, 256}), hopper(), options).steps;
    ASSERT_EQ(steps.size(), 3);
    EXPECT_EQ(steps[0].kernel, steps[2].kernel);
    EXPECT_EQ(map(steps, [](const Step& step) { return step.selected.plan.sizes.back().value(); }),
              (Integers{0, 1, 0}));
}

/// The kernels of a graph's one output, with each node a launch.
Names kernels_for(Graph& graph, Value result) {
    graph.check("result", result);
    return kernels_of(compile(graph.topology, hopper(), halves({"chain"})).steps);
}

TEST(Passes, NarrowGroupsAndWideHeadsReachTheTensorCores) {
    Graph grouped;
    EXPECT_EQ(kernels_for(grouped, grouped.convolve(grouped.input({8, 128, 56, 56}), {128, 4, 3, 3},
                                                    {square_window(1), 32}))
                  .back(),
              "contraction_wgmma");
    Graph wide;
    const auto rows = [&] { return wide.input({1, 1, 4096, 512}); };
    EXPECT_EQ(kernels_for(wide, wide.add(Attention{}, {rows(), rows(), rows()})), Names{"attention_wgmma"});
}

TEST(Passes, ALongLineIsSpreadOverManyGroups) {
    Graph graph;
    graph.check("sum",
                graph.add(Reduce{Reduction::sum, {0}}, {graph.input({10'000'000}, {}, ElementType::i64)}));
    EXPECT_GT(compile(graph.topology, hopper(), halves({"chain"})).steps.at(0).selected.plan.tiles.value(),
              500);
}

TEST(Passes, AGroupNormBetweenConvolutionsNeedsNoReorder) {
    Graph graph;
    const Value image = graph.convolve(graph.input({1, 64, 256, 256}), {64, 64, 3, 3}, {square_window(1)});
    const Value rows = graph.add(Normalize{{2}}, {graph.add(Reshape{{1, 32, 2 * 256 * 256}}, {image})});
    const Value activated = graph.apply(Function::swish, {graph.add(Reshape{{1, 64, 256, 256}}, {rows})});
    graph.check("result", graph.convolve(activated, {64, 64, 3, 3}, {square_window(1)}));
    // Beside the input's reorder, only the squares and the result are made by a pass over a whole image.
    const auto is_large_pass = [](const Step& step) {
        return !step.selected.info.kernel.starts_with("contraction") &&
               typical(element_count(step.selected.problem->output.shape)) > 1e6;
    };
    EXPECT_EQ(
        std::ranges::count_if(compile(graph.topology, hopper(), halves({"chain"})).steps, is_large_pass), 3);
}

TEST(Selection, Tf32IsOptIn) {
    const Topology topology = perceptron(4096, {512, 512});
    const auto products = [&](Precision precision) {
        return compile(topology, hopper(), {.precision = precision})
            .steps.at(0)
            .selected.problem->operation.products;
    };
    EXPECT_EQ(products(Precision::model), Products::split);
    EXPECT_EQ(products(Precision::f32), Products::exact);
    EXPECT_EQ(products(Precision::tf32), Products::tf32);
}

TEST(Selection, ATunedChoiceGivesWayToAForcedOneAndAStaleOneIsIgnored) {
    const Topology topology = perceptron(16384, {512, 512});
    Target target = hopper();
    const Step untuned = compile(topology, target, halves()).steps.at(0);
    std::string& choice = target.tuned[problem_key(*untuned.selected.problem)];

    choice = "contraction_persistent tile=256x32 teams=2";
    EXPECT_EQ(compile(topology, target, halves()).nodes.at(0).parameters, "tile=256x32 teams=2");
    CompileOptions forcing = halves();
    forcing.forced_kernels = {"contraction_mma_sync"};
    EXPECT_EQ(compile(topology, target, forcing).nodes.at(0).kernel, "contraction_mma_sync");
    choice = "contraction_of_another_release";
    EXPECT_EQ(compile(topology, target, halves()).nodes.at(0).parameters, untuned.selected.info.parameters);
}

}  // namespace
}  // namespace clarion::testing
