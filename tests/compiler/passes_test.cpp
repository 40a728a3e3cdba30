// What the passes make of a graph.

#include "compiling.hpp"
#include "kernel_selector/problem_key.hpp"

namespace clarion::testing {
namespace {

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
    const auto project = [&](bool has_bias) {
        const Value product = graph.add(MatMul{}, {data, graph.weights({64, 64})});
        const Value sum = has_bias ? graph.apply(Function::add, {product, graph.weights({64})}) : product;
        return graph.add(Reshape{{4096, 2, 32}}, {sum});
    };
    graph.check("result", graph.apply(Function::multiply, {project(true), project(false)}));
    const auto matmuls = [&](const CompileOptions& options) {
        return std::ranges::count(compile(graph.topology, hopper(), options).nodes, "matmul",
                                  &NodeInfo::primitive);
    };
    EXPECT_EQ(matmuls(halves()), 1);
    EXPECT_EQ(matmuls(halves({"merge_matmuls"})), 2);
}

TEST(Passes, AShapeBetweenTwoReshapesCausesNoCopy) {
    Graph graph;
    const Value heads = graph.add(Permute{{0, 2, 1, 3}}, {graph.input({512, 128, 6, 64})});
    const Value again = graph.add(Reshape{{512, 6, 128, 64}}, {graph.add(Reshape{{3072, 128, 64}}, {heads})});
    graph.check("result", graph.add(Softmax{3}, {again}));
    EXPECT_EQ(compile(graph.topology, hopper(), halves()).steps.size(), 1);
    EXPECT_EQ(compile(graph.topology, hopper(), halves({"merge_reshapes"})).steps.size(), 2);
}

TEST(Passes, APadMakesTheCopyThatAReshapeNeeds) {
    Graph graph;
    const Value windows = graph.add(Permute{{0, 2, 1, 3}}, {graph.input({512, 8, 8, 60})});
    graph.check("result",
                graph.add(MatMul{}, {graph.add(Reshape{{512, 64, 60}}, {windows}), graph.weights({60, 64})}));
    EXPECT_EQ(compile(graph.topology, hopper(), halves({"chain"})).steps.size(), 2);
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

TEST(Selection, BriefNodesAmongLongOnesShareALaunch) {
    const auto kernels = [](std::int64_t rows) {
        Graph graph;
        const Value scale = graph.add(Softmax{1}, {graph.add(Softmax{0}, {graph.input({2, 1024})})});
        const Value sum = graph.add(Reduce{Reduction::sum, {0}}, {scale});
        const Value product = graph.add(MatMul{}, {graph.input({rows, 1024}), graph.weights({1024, 1024})});
        graph.check("result", graph.apply(Function::multiply, {product, sum}));
        return kernels_of(compile(graph.topology, hopper(), halves()).steps);
    };
    EXPECT_EQ(kernels(8192), (Names{"chain", "contraction_persistent"}));
    EXPECT_EQ(kernels(65536), kernels(8192)) << "the device would wait for the first launches";
    EXPECT_EQ(kernels(1 << 19).size(), 4);
}

TEST(Selection, BriefNodesThatWaitForNoLaunchJoinTheFirst) {
    const auto kernels = [](const Shape& branch) {
        Graph graph;
        const auto brief = [&](const Shape& shape) {
            return graph.add(Softmax{1}, {graph.add(Softmax{1}, {graph.input(shape)})});
        };
        const auto layer = [&](Value data, Value factors) {
            const Value product = graph.add(MatMul{}, {data, graph.weights({1024, 1024})});
            return graph.apply(Function::multiply, {product, graph.add(Slice{0, 0, 1}, {factors})});
        };
        graph.check("result", layer(layer(graph.input({8192, 1024}), brief({2, 1024})), brief(branch)));
        return kernels_of(compile(graph.topology, hopper(), halves()).steps);
    };
    const Names apart{"chain", "contraction_persistent", "chain", "contraction_persistent"};
    EXPECT_EQ(kernels({2, 1024}), (Names{"chain", "contraction_persistent", "contraction_persistent"}));
    EXPECT_EQ(kernels({520, 1024}), apart) << "a large result is not held early";
}

TEST(Passes, ManyGroupsShareAVeryLongLine) {
    const auto groups = [](const Primitive& primitive, std::int64_t length) {
        Graph graph;
        graph.check("result", graph.add(primitive, {graph.input({1, length})}));
        return compile(graph.topology, hopper(), halves({"chain"})).steps.front().selected.plan.tiles.value();
    };
    for (const Primitive& primitive : {Primitive(TopIndices{1}), Primitive(Softmax{1})}) {
        EXPECT_GE(groups(primitive, 10'000'000), hopper().device.compute_units);
        EXPECT_EQ(groups(primitive, 50'000), 1);
    }
}

TEST(Passes, ALookupInZerosIsConstant) {
    const auto launches = [](std::int64_t last_type, const CompileOptions& options) {
        Graph graph;
        const Value types = graph.constant(Tensor::of_integers({4}, {0, 0, 0, last_type}));
        const Value positions = graph.input({32, 128}, {0, 4}, ElementType::i64);
        const Value rows =
            graph.add(Gather{0}, {graph.weights({2, 64}), graph.add(Gather{0}, {types, positions})});
        graph.check("result", graph.apply(Function::add, {rows, graph.input({32, 128, 64})}));
        return compile(graph.topology, hopper(), options).steps.size();
    };
    EXPECT_EQ(launches(0, halves({"chain"})), 1);
    EXPECT_EQ(launches(1, halves({"chain"})), 2);
    EXPECT_EQ(launches(0, halves({"chain", "sink_broadcasts"})), 2);
}

TEST(Passes, RepeatedMatricesAreNotCopied) {
    Graph graph;
    const Value repeated = graph.add(Broadcast{{32, 6, 512, 64}}, {graph.input({6, 512, 64})});
    const Value right = graph.add(Permute{{0, 2, 1}}, {graph.add(Reshape{{192, 512, 64}}, {repeated})});
    graph.check("result", graph.add(MatMul{}, {graph.input({192, 128, 64}), right}));
    EXPECT_EQ(compile(graph.topology, hopper(), halves({"chain"})).steps.size(), 1);
    EXPECT_EQ(compile(graph.topology, hopper(), halves({"chain", "broadcast_factors"})).steps.size(), 2);
}

TEST(Passes, AMatMulCombinesItsHalvesForAnyNumberOfRows) {
    const auto nodes = [](std::int64_t rows, const CompileOptions& options) {
        Graph graph;
        const Value whole = graph.add(MatMul{}, {graph.input({rows, 64}), graph.weights({64, 512})});
        const Value gate = graph.apply(Function::gelu, {graph.add(Slice{1, 0, 256}, {whole})});
        const Value gated = graph.apply(Function::multiply, {gate, graph.add(Slice{1, 256, 256}, {whole})});
        graph.check("result", graph.add(MatMul{}, {gated, graph.weights({256, 64})}));
        return compile(graph.topology, hopper(), options).steps.size();
    };
    EXPECT_EQ(nodes(4096, halves({"chain"})), 2);
    EXPECT_EQ(nodes(1, halves({"chain"})), 2);
    EXPECT_EQ(nodes(4096, halves({"chain", "fuse_gates"})), 3);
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

TEST(Passes, AWideConvolutionOfADoubledImageGoesByPhases) {
    const auto filters = [](std::int64_t channels, const Dimension& side) {
        Graph graph;
        const Value doubled =
            graph.add(Resample{{2, channels, 14, 2 * side}}, {graph.input({2, channels, 7, side})});
        graph.check("result", graph.convolve(doubled, {channels, channels, 3, 3}, {square_window(1)}));
        return compile(graph.topology, hopper(), halves({"chain"}))
            .steps.back()
            .selected.problem->inputs.at(1)
            .shape;
    };
    EXPECT_EQ(filters(128, Dimension::symbol("x")), (Shape{512, 128, 2, 2}));
    EXPECT_EQ(filters(128, 4), (Shape{128, 128, 3, 3}));
    EXPECT_EQ(filters(64, 512), (Shape{64, 64, 3, 3}));
}

TEST(Chains, TakeShortNodesOnly) {
    const Integers widths{1024, 1024, 1024, 1024};
    EXPECT_EQ(kernels_of(compile(perceptron(1, widths), hopper(), halves()).steps), Names{"chain"});
    EXPECT_EQ(compile(perceptron(1, widths), hopper(), halves({"chain"})).steps.size(), 3);
    EXPECT_EQ(kernels_of(compile(perceptron(16384, widths), hopper(), halves()).steps),
              Names(3, "contraction_persistent"));
    EXPECT_EQ(compile(perceptron(1, widths), Target{}, halves()).steps.size(), 3);
}

TEST(Chains, LeaveOutANodeWhoseKernelFitsNoStage) {
    Graph graph;
    const auto rows = [&] { return graph.apply(Function::relu, {graph.input({1, 1, 256, 256})}); };
    graph.check("result", graph.add(Attention{}, {rows(), rows(), rows()}));
    EXPECT_EQ(kernels_of(compile(graph.topology, hopper(), halves()).steps),
              (Names{"chain", "attention_wgmma"}));
}

TEST(Schedules, StartFromFewKernelsWhereOthersWillFollow) {
    const Topology topology = perceptron(Dimension::symbol("batch"), {256, 4096, 72, 1024, 40, 256});
    CompileOptions options = halves();
    const CompiledProgram lasting = compile(topology, hopper(), options);
    options.pinned_shapes = 1;
    const CompiledProgram provisional = compile(topology, hopper(), options);
    EXPECT_FALSE(lasting.is_provisional);
    EXPECT_TRUE(provisional.is_provisional);
    EXPECT_LT(provisional.kernels.size(), lasting.kernels.size());
    for (const std::size_t step : {1, 2, 3})
        EXPECT_EQ(provisional.steps[step].kernel, provisional.steps[0].kernel);

    const WeightIndex weights{provisional.weights, 1};
    Target target = hopper();
    target.weights = &weights;
    const CompiledProgram pinned = compile_pinned(*provisional.outline, {{"batch", 4096}}, target, options);
    EXPECT_FALSE(pinned.is_provisional);
    EXPECT_TRUE(pinned.preparation.steps.empty());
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

TEST(Chains, WriteThePartsOfAConcatSideBySide) {
    Graph graph;
    const Value places = graph.input({8}, {0, 9}, ElementType::i64);
    const auto rows = [&] { return graph.add(Gather{}, {graph.weights({10, 64}), places}); };
    graph.check("spread", graph.add(Softmax{1}, {graph.add(Concat{1}, {rows(), rows(), rows()})}));
    const std::vector<Step> steps = compile(graph.topology, hopper(), halves()).steps;
    ASSERT_EQ(steps.size(), 1);
    EXPECT_TRUE(steps[0].selected.info.parameters.starts_with("stages=4 phases=2 "))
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

TEST(Chains, AreFittedToSymbolicSizesWithinGuards) {
    const Topology topology = perceptron(Dimension::symbol("batch"), {256, 4096, 256, 256});
    const CompiledProgram general = compile(topology, hopper(), halves());
    const WeightIndex weights{general.weights, 1};
    Target target = hopper();
    target.weights = &weights;
    const CompiledProgram fitted = compile_fitted(*general.outline, {{"batch", 60}}, target, halves());
    EXPECT_EQ(kernels_of(fitted.steps), Names{"chain"});
    EXPECT_TRUE(fitted.preparation.steps.empty());

    const auto serves = [](const CompiledProgram& program, std::int64_t batch) {
        return program.serves({{"batch", batch}});
    };
    EXPECT_TRUE(serves(fitted, 1) && serves(fitted, 240));
    EXPECT_FALSE(serves(fitted, 0)) << "an empty phase would hold no later one back";
    EXPECT_FALSE(serves(fitted, 100'000)) << "split-K has too few counters";
    EXPECT_TRUE(serves(general, 0) && serves(general, 100'000));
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
