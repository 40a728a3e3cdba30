// Less usual shapes and spellings must reach the fast kernels, without copies on the way.

#include "compiling.hpp"

namespace clarion::testing {
namespace {

/// The kernels of a graph's one output, with each node a launch.
Names kernels_for(Graph& graph, Value result) {
    graph.check("result", result);
    return kernels_of(compile(graph.topology, hopper(), halves({"chain"})).steps);
}

TEST(Corners, NarrowGroupsAndWideHeadsReachTheTensorCores) {
    Graph grouped;
    EXPECT_EQ(kernels_for(grouped, grouped.convolve(grouped.input({8, 128, 56, 56}), {128, 4, 3, 3},
                                                    {square_window(1), 32}))
                  .back(),
              "contraction_wgmma");
    Graph wide;
    const auto rows = [&] { return wide.input({1, 1, 4096, 512}); };
    EXPECT_EQ(kernels_for(wide, wide.add(Attention{}, {rows(), rows(), rows()})), Names{"attention_wgmma"});
}

TEST(Corners, AFewKeysOfAWideHeadAreMultipliedWithoutAFlashKernel) {
    Graph graph;
    const auto channels = [&] { return graph.add(Permute{{0, 2, 3, 1}}, {graph.input({64, 196, 4, 48})}); };
    const Names kernels = kernels_for(graph, graph.add(Attention{}, {channels(), channels(), channels()}));
    EXPECT_EQ(std::ranges::count(kernels, "contraction_wgmma"), 2);
}

TEST(Corners, TokensThatBecomeAnImageKeepTheirChannelsLast) {
    Graph graph;
    const Value tokens = graph.apply(Function::relu, {graph.input({8, 196, 96})});
    const Value image = graph.add(Reshape{{8, 96, 14, 14}}, {graph.add(Permute{{0, 2, 1}}, {tokens})});
    graph.check("result", graph.convolve(image, {96, 1, 3, 3}, {square_window(1), 96}));
    const auto steps = compile(graph.topology, hopper(), halves({"chain"})).steps;
    EXPECT_EQ(steps.back().selected.problem->inputs[0].order(), channels_last(4));
}

TEST(Corners, OnlyAMaskThatMayBeHugeStaysInF32) {
    for (const float fill : {0.0F, -3e38F}) {
        Graph graph;
        const Value rows = graph.input({2, 129, 64});
        const Value products = graph.add(MatMul{}, {rows, graph.weights({64, 128})});
        const Value mask = graph.add(Pad{{0, 0, 1}, {0, 0, 0}, fill}, {products});
        graph.check("result", graph.add(Attention{}, {rows, rows, rows, mask}));
        const auto steps = compile(graph.topology, hopper(), halves({"chain"})).steps;
        EXPECT_EQ(steps.back().selected.problem->inputs[3].element,
                  fill == 0 ? ElementType::f16 : ElementType::f32);
    }
}

TEST(Corners, KeysThatAreTransposedWithMergedHeadsAreNotCopied) {
    Graph graph;
    const auto heads = [&] { return graph.add(Permute{{0, 2, 1, 3}}, {graph.input({8, 256, 6, 64})}); };
    const Value transposed = graph.add(Permute{{0, 2, 1}}, {graph.add(Reshape{{48, 256, 64}}, {heads()})});
    const Value scores = graph.add(MatMul{}, {heads(), graph.add(Reshape{{8, 6, 64, 256}}, {transposed})});
    EXPECT_EQ(kernels_for(graph, graph.add(MatMul{}, {graph.add(Softmax{3}, {scores}), heads()})),
              Names{"attention_wgmma"});
}

TEST(Corners, ALongLineIsSpreadOverManyGroups) {
    Graph graph;
    graph.check("sum",
                graph.add(Reduce{Reduction::sum, {0}}, {graph.input({10'000'000}, {}, ElementType::i64)}));
    EXPECT_GT(compile(graph.topology, hopper(), halves({"chain"})).steps.at(0).selected.plan.tiles.value(),
              500);
}

TEST(Corners, AGroupNormBetweenConvolutionsNeedsNoReorder) {
    Graph graph;
    const Value image = graph.convolve(graph.input({1, 64, 256, 256}), {64, 64, 3, 3}, {square_window(1)});
    const Value rows = graph.add(Normalize{{2}}, {graph.add(Reshape{{1, 32, 2 * 256 * 256}}, {image})});
    const Value activated = graph.apply(Function::swish, {graph.add(Reshape{{1, 64, 256, 256}}, {rows})});
    graph.check("result", graph.convolve(activated, {64, 64, 3, 3}, {square_window(1)}));
    // Beside the input's reorder, only the result is made by a pass over a whole image.
    const auto is_large_pass = [](const Step& step) {
        return !step.selected.info.kernel.starts_with("contraction") &&
               typical(element_count(step.selected.problem->output.shape)) > 1e6;
    };
    EXPECT_EQ(
        std::ranges::count_if(compile(graph.topology, hopper(), halves({"chain"})).steps, is_large_pass), 2);
}

Names primitives_on_hopper(const Graph& graph) {
    return map(compile(graph.topology, hopper(), halves({"chain"})).steps,
               [](const Step& step) { return step.selected.info.primitive; });
}

TEST(Corners, AShortGroupNormIsOneNodeWithItsActivation) {
    Graph graph;
    const Value image = graph.convolve(graph.input({2, 64, 16, 16}), {64, 64, 3, 3}, {square_window(1)});
    const Value rows = graph.add(Normalize{{2}}, {graph.add(Reshape{{2, 16, 4 * 16 * 16}}, {image})});
    const Value scaled = graph.apply(
        Function::multiply, {graph.add(Reshape{{2, 64, 16, 16}}, {rows}), graph.weights({64, 1, 1})});
    const Value activated =
        graph.apply(Function::multiply, {scaled, graph.apply(Function::sigmoid, {scaled})});
    graph.check("result", graph.convolve(activated, {64, 64, 3, 3}, {square_window(1)}));
    EXPECT_EQ(primitives_on_hopper(graph), (Names{"pointwise", "convolution", "normalize", "convolution"}));
}

TEST(Corners, ASpeltNormIsOneNodeUnlessItsLinesAreFewAndLong) {
    for (const Integers& axes : {Integers{1}, Integers{3}, Integers{1, 2, 3}}) {
        Graph graph;
        graph.check("result", graph.spelt_norm(graph.input({2, 32, 64, 64}), axes));
        EXPECT_EQ(primitives_on_hopper(graph) == Names{"normalize"}, axes.size() == 1);
    }
}

TEST(Corners, SquaresAlongALongLineAreNotStored) {
    Graph graph;
    const Value line = graph.input({8, 1 << 16});
    graph.check("result",
                graph.add(Reduce{Reduction::sum, {1}}, {graph.apply(Function::multiply, {line, line})}));
    EXPECT_EQ(primitives_on_hopper(graph), (Names{"reduce", "reduce"}));
}

TEST(Corners, KeysThatQueriesShareAreNotCopied) {
    Graph graph;
    const auto repeated = [&] {
        const Value each = graph.add(Broadcast{{8, 2, 4, 256, 64}}, {graph.input({8, 2, 1, 256, 64})});
        return graph.add(Reshape{{8, 8, 256, 64}}, {each});
    };
    const Value heads = graph.add(Attention{}, {graph.input({8, 8, 256, 64}), repeated(), repeated()});
    const Value tokens = graph.add(Reshape{{8, 256, 512}}, {graph.add(Permute{{0, 2, 1, 3}}, {heads})});
    graph.check("result", graph.add(MatMul{}, {tokens, graph.weights({512, 64})}));
    EXPECT_EQ(primitives_on_hopper(graph), (Names{"attention", "matmul"}));
}

TEST(Corners, ScoresThatAreScaledAfterABiasLeaveAnAttention) {
    Graph graph;
    const Value keys = graph.add(Permute{{0, 2, 1}}, {graph.input({8, 128, 64})});
    const Value products = graph.add(MatMul{}, {graph.input({8, 128, 64}), keys});
    const Value biased = graph.apply(Function::subtract, {products, graph.weights({128, 128})});
    const Value weights = graph.add(Softmax{}, {graph.apply(Function::divide, {biased, graph.scalar(8)})});
    graph.check("result", graph.add(MatMul{}, {weights, graph.input({8, 128, 64})}));
    EXPECT_EQ(primitives_on_hopper(graph), Names{"attention"});
}

TEST(Corners, AFewWideFiltersKeepTheirPixelsInLocalMemory) {
    Graph graph;
    const Value image = graph.convolve(graph.input({8, 64, 256, 256}), {3, 64, 9, 9}, {square_window(4)});
    const Value result = graph.convolve(image, {8, 3, 3, 3}, {square_window(1)});
    EXPECT_EQ(std::ranges::count(kernels_for(graph, result), "contraction_halo"), 3);
}

TEST(Corners, CellsRecurOnTensorCores) {
    for (const auto& [hidden, sequences, kernel] : {std::tuple(100, 256, "recurrent_mma_sync"),
                                                    {2048, 1, "recurrent_mma_sync"},
                                                    {1024, 256, "recurrent_ring"},
                                                    {3072, 8, "recurrent_ring"}}) {
        Graph graph;
        const Value states =
            graph.add(Recurrent{Cell::lstm},
                      {graph.input({20, sequences, 4 * hidden}), graph.weights({4 * hidden, hidden}),
                       graph.input({sequences, 2 * hidden}), graph.input({sequences}, {}, ElementType::i64)});
        EXPECT_EQ(kernels_for(graph, states), Names{kernel}) << hidden;
    }
}

/// An attention of f16 whose mask and softmax are in f32, and perhaps its second product too.
Value widened_attention(Graph& graph, bool widens_values) {
    using enum ElementType;
    const auto heads = [&] { return graph.input({12, 256, 64}, {}, f16); };
    const auto cast = [&](Value value, ElementType element) { return graph.add(Reorder{element}, {value}); };
    const Value products = graph.add(MatMul{}, {heads(), graph.add(Permute{{0, 2, 1}}, {heads()})});
    const Value scores = graph.apply(Function::multiply, {cast(products, f32), graph.scalar(0.25F)});
    const Value weights =
        graph.add(Softmax{}, {graph.apply(Function::add, {scores, graph.input({256, 256})})});
    return widens_values ? cast(graph.add(MatMul{}, {weights, cast(heads(), f32)}), f16)
                         : graph.add(MatMul{}, {cast(weights, f16), heads()});
}

TEST(Corners, HalvesAreNotWidenedForAnAttentionOrANorm) {
    for (const bool widens_values : {false, true}) {
        Graph graph;
        graph.check("result", widened_attention(graph, widens_values));
        for (const CompileOptions& options : {halves(), CompileOptions{}})
            EXPECT_EQ(kernels_of(compile(graph.topology, hopper(), options).steps), Names{"attention_wgmma"});
    }
    Graph graph;
    const Value wide = graph.add(Reorder{ElementType::f32}, {graph.input({512, 768}, {}, ElementType::f16)});
    EXPECT_EQ(kernels_for(graph, graph.add(RmsNormalize{}, {wide})), Names{"rows_shared"});
}

TEST(Corners, ATransposedConvolutionCopiesNothing) {
    Graph graph;
    const Value doubled = graph.transposed_convolution(graph.input({8, 128, 16, 16}), 64);
    graph.check("result", graph.convolve(graph.apply(Function::relu, {doubled}), {64, 64, 3, 3}));
    EXPECT_EQ(primitives_on_hopper(graph), (Names{"pointwise", "convolution", "convolution"}));
}

TEST(Corners, LanesShareALargePoolingWindow) {
    Graph graph;
    const Value peaks = graph.add(Pooling{PoolingMode::max, {56, 56}}, {graph.input({32, 128, 56, 56})});
    EXPECT_EQ(kernels_for(graph, peaks), Names{"reduce_shared"});
}

TEST(Corners, TheBestOfManyAreSelectedAndNotSorted) {
    for (const auto& [lines, length, count] : {std::tuple(8, 200000, 1000), {32768, 1024, 20}}) {
        Graph graph;
        EXPECT_EQ(kernels_for(graph, graph.add(TopIndices{1, count}, {graph.input({lines, length})})),
                  Names{"top_select"});
    }
}

TEST(Corners, ARotaryEmbeddingIsOneNode) {
    Graph graph;
    graph.check("result", graph.rotate(graph.input({2, 4, 33, 64}), 33, 64));
    EXPECT_EQ(primitives_on_hopper(graph), Names{"pointwise"});
}

TEST(Corners, DenselyConnectedLayersCopyNothing) {
    Graph graph;
    std::vector parts{graph.apply(Function::relu, {graph.input({8, 32, 28, 28})})};
    for (std::int64_t channels = 32; channels <= 128; channels += 32)
        parts.push_back(
            graph.convolve(graph.add(Concat{1}, parts), {32, channels, 3, 3}, {square_window(1)}));
    graph.check("result", parts.back());
    EXPECT_EQ(primitives_on_hopper(graph),
              (Names{"pointwise", "convolution", "convolution", "convolution", "convolution"}));
}

TEST(Corners, OddChannelsArePaddedOnlyAtTheInput) {
    Graph graph;
    const Value first = graph.convolve(graph.input({8, 3, 28, 28}), {18, 3, 3, 3}, {square_window(1)});
    const Value second =
        graph.convolve(graph.apply(Function::swish, {first}), {18, 18, 3, 3}, {square_window(1)});
    const Value sum = graph.apply(Function::add, {first, second});
    graph.check("result", graph.convolve(sum, {36, 18, 3, 3}, {square_window(1, 2)}));
    EXPECT_EQ(std::ranges::count(primitives_on_hopper(graph), "pad"), 1);
}

TEST(Corners, LayersShareThePadOfTheirData) {
    Graph graph;
    const Value rows = graph.input({4096, 415});
    for (const std::string name : {"first", "second"})
        graph.check(name, graph.add(MatMul{}, {rows, graph.weights({415, 256})}));
    EXPECT_EQ(std::ranges::count(primitives_on_hopper(graph), "pad"), 1);
}

TEST(Corners, OddDepthsAndHeadsReachTensorCores) {
    Graph graph;
    graph.check("product", graph.add(MatMul{}, {graph.input({4096, 415}), graph.weights({415, 256})}));
    const Shape heads{8, 4, 256, 36};
    graph.check("heads",
                graph.add(Attention{}, {graph.input(heads), graph.input(heads), graph.input(heads)}));
    for (const Precision precision : {Precision::f16, Precision::model})
        for (const std::string& kernel :
             kernels_of(compile(graph.topology, hopper(),
                                {.precision = precision, .disabled_optimizations = {"chain"}})
                            .steps))
            EXPECT_FALSE(kernel.ends_with("_tiled") || kernel.ends_with("_plain")) << kernel;
}

TEST(Corners, SeveralMasksAndReshapesLeaveOneAttention) {
    Graph graph;
    const Shape heads{12, 3, 49, 32};
    const Value keys = graph.add(Permute{{0, 1, 3, 2}}, {graph.input(heads)});
    const Value scores = graph.apply(
        Function::add, {graph.add(MatMul{}, {graph.input(heads), keys}), graph.weights({3, 49, 49})});
    const Value by_window = graph.add(Reshape{{3, 4, 3, 49, 49}}, {scores});
    const Value masked = graph.apply(Function::add, {by_window, graph.weights({4, 1, 49, 49})});
    const Value weights = graph.add(Softmax{}, {graph.add(Reshape{{12, 3, 49, 49}}, {masked})});
    graph.check("result", graph.add(MatMul{}, {weights, graph.input(heads)}));
    EXPECT_EQ(primitives_on_hopper(graph), Names{"attention"});
}

/// On each named device, in f16 and in the model's f32.
void expect_no_plain_kernel(const Graph& graph) {
    for (const auto& [name, device] : named_profiles())
        for (const Precision precision : {Precision::f16, Precision::model})
            for (const Step& step : compile(graph.topology, {device},
                                            {.precision = precision, .disabled_optimizations = {"chain"}})
                                        .steps)
                EXPECT_FALSE(step.selected.info.kernel == "attention_plain" ||
                             step.selected.info.kernel == "contraction_plain")
                    << name << " runs " << step.selected.info.name << " with " << step.selected.info.kernel;
}

TEST(Corners, AnyHeadHasAFastKernel) {
    for (const Dimension& width : Shape{10, 136, 196, 250, 264, 600, Dimension::symbol("pixels")}) {
        SCOPED_TRACE(to_string(Shape{width}));
        Graph graph;
        const auto rows = [&] { return graph.input({8, 4, 256, width}); };
        graph.check("open", graph.add(Attention{}, {rows(), rows(), rows()}));
        graph.check("masked", graph.add(Attention{}, {rows(), rows(), rows(), graph.input({256, 256})}));
        expect_no_plain_kernel(graph);
    }
}

TEST(Corners, AnyDepthwiseWindowTakesItsOwnKernel) {
    const auto kernel_for = [](const Shape& image, const Shape& filters, const Window& window = {}) {
        Graph graph;
        return kernels_for(graph, graph.convolve(graph.input(image), filters, {window, 64})).back();
    };
    EXPECT_EQ(kernel_for({8, 64, 56, 56}, {128, 1, 7, 7}), "depthwise");
    EXPECT_EQ(kernel_for({8, 64, 56, 56}, {64, 1, 3, 3}, square_window(24, 1, 24)), "depthwise");
    EXPECT_EQ(kernel_for({8, 64, 4000}, {64, 1, 87}), "depthwise");
    EXPECT_EQ(kernel_for({8, 64, 8, 28, 28}, {64, 1, 3, 3, 3}), "depthwise");
}

TEST(Corners, AThinProductIsOnePointwiseNode) {
    Graph graph;
    const Value by_score = graph.add(Permute{{0, 2, 3, 1}}, {graph.input({8, 6, 196, 196})});
    const Value mixed = graph.add(FullyConnected{}, {by_score, graph.weights({6, 6}), graph.weights({6})});
    EXPECT_EQ(kernels_for(graph, graph.add(Permute{{0, 3, 1, 2}}, {mixed})), Names{"pointwise"});
}

TEST(Corners, AConvolutionTakesOverItsPad) {
    Graph graph;
    const Value padded = graph.add(Pad{{0, 0, 0, 0}, {0, 0, 1, 1}}, {graph.input({8, 64, 56, 56})});
    graph.check("result", graph.convolve(padded, {64, 64, 3, 3}, {square_window(0, 2)}));
    EXPECT_EQ(primitives_on_hopper(graph), (Names{"pointwise", "convolution"}));
}

TEST(Corners, WhatFollowsAConcatJoinsItsParts) {
    Graph graph;
    const Value image = graph.input({8, 64, 56, 56});
    const Value joined = graph.add(Concat{1}, {graph.convolve(image, {32, 64, 1, 1}),
                                               graph.convolve(image, {16, 64, 3, 3}, {square_window(1)})});
    const Value shifted = graph.apply(Function::add, {joined, graph.weights({48, 1, 1})});
    graph.check("result", graph.apply(Function::relu, {shifted}));
    EXPECT_EQ(primitives_on_hopper(graph), (Names{"pointwise", "convolution", "convolution"}));
}

TEST(Corners, AShuffleIsOneCopyBetweenItsConvolutionAndItsConcat) {
    Graph graph;
    const Value skip = graph.apply(Function::relu, {graph.input({8, 32, 56, 56})});
    const Value image = graph.convolve(skip, {128, 32, 2, 2}, {square_window(0, 2)});
    const Value phases =
        graph.add(Permute{{0, 3, 4, 1, 5, 2}}, {graph.add(Reshape{{8, 2, 2, 32, 28, 28}}, {image})});
    const Value shifted = graph.apply(
        Function::add, {graph.add(Reshape{{8, 32, 56, 56}}, {phases}), graph.weights({32, 1, 1})});
    graph.check("result", graph.convolve(graph.add(Concat{1}, {skip, shifted}), {32, 64, 1, 1}));
    EXPECT_EQ(primitives_on_hopper(graph), (Names{"pointwise", "convolution", "pointwise", "convolution"}));
}

TEST(Corners, AnOuterSumIsWrittenAsItsReshapeNeedsIt) {
    Graph graph;
    const Value down = graph.add(Permute{{1, 0, 2, 3}}, {graph.input({64, 12, 64, 1})});
    const Value sums = graph.apply(Function::add, {down, graph.input({1, 64, 1, 64})});
    graph.check("result", graph.add(Softmax{}, {graph.add(Reshape{{12 * 64, 64 * 64}}, {sums})}));
    EXPECT_EQ(primitives_on_hopper(graph), (Names{"pointwise", "softmax"}));
}

}  // namespace
}  // namespace clarion::testing
