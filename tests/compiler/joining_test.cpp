// Which layers share a kernel.

#include "compiling.hpp"

namespace clarion::testing {
namespace {

Value activated(Graph& graph, Value value) { return graph.apply(Function::relu, {value}); }

/// The first launch of each topology here puts the input's channels last.
Value features(Graph& graph, const Dimension& batch, std::int64_t channels) {
    return graph.add(Reorder{ElementType::f32, {0, 2, 3, 1}}, {graph.input({batch, channels, 56, 56})});
}

Topology inverted_residual(const Dimension& batch, bool shows_expansion = false) {
    Graph graph;
    const Value image = features(graph, batch, 24);
    const Value wide = activated(graph, graph.convolve(image, {144, 24, 1, 1}));
    const Value smooth = activated(graph, graph.convolve(wide, {144, 1, 3, 3}, {square_window(1), 144}));
    graph.check("result", graph.apply(Function::add, {graph.convolve(smooth, {24, 144, 1, 1}), image}));
    if (shows_expansion) graph.check("wide", graph.add(Reduce{Reduction::max, {2, 3}}, {wide}));
    return graph.topology;
}

/// How many layers each launch computes.
Integers layers_of(const Topology& topology, const CompileOptions& options, const Target& target = hopper()) {
    return map(compile(topology, target, options).steps, [](const Step& step) {
        return std::max<std::int64_t>(std::ssize(step.selected.problem->layers), 1);
    });
}

TEST(Joining, TakesAWholeBlockOnlyWhereItsPixelsFillTheDevice) {
    EXPECT_EQ(layers_of(inverted_residual(64), halves()), (Integers{1, 3}));
    const std::vector<Step> steps = compile(inverted_residual(1), hopper(), halves()).steps;
    ASSERT_EQ(steps.size(), 1);
    EXPECT_TRUE(steps[0].selected.info.parameters.starts_with("stages=3 "))
        << steps[0].selected.info.parameters;
}

TEST(Joining, LeavesLayersApartThatAreWantedSo) {
    const Topology block = inverted_residual(64);
    const Integers apart{1, 1, 1, 1};
    EXPECT_EQ(layers_of(block, halves({"join_layers"})), apart);
    EXPECT_EQ(layers_of(block, {.precision = Precision::f16, .forced_kernels = {"depthwise"}}), apart);
    EXPECT_EQ(layers_of(block, {.precision = Precision::tf32}), apart);
    EXPECT_EQ(layers_of(block, halves(), Target{}), apart);
    EXPECT_EQ(std::ranges::max(layers_of(inverted_residual(64, true), halves())), 2);
}

TEST(Joining, ReadsTheWeightsOfAScheduleWithoutIt) {
    CompileOptions options = halves();
    options.pinned_shapes = 1;
    const CompiledProgram provisional =
        compile(inverted_residual(Dimension::symbol("batch")), hopper(), options);
    EXPECT_EQ(provisional.steps.size(), 4);

    const WeightIndex weights{provisional.weights, 1};
    Target target = hopper();
    target.weights = &weights;
    const CompiledProgram pinned = compile_pinned(*provisional.outline, {{"batch", 64}}, target, options);
    EXPECT_EQ(kernels_of(pinned.steps), (Names{"pointwise", "separable"}));
    EXPECT_TRUE(pinned.preparation.steps.empty());
}

TEST(Joining, PoolsOnlyWholeSquares) {
    const auto layers = [](const Pooling& pooling) {
        Graph graph;
        const Value image = graph.convolve(features(graph, 64, 32), {32, 32, 3, 3}, {square_window(1)});
        graph.check("result", graph.add(pooling, {activated(graph, image)}));
        return layers_of(graph.topology, halves());
    };
    EXPECT_EQ(layers({PoolingMode::max, {2, 2}, square_window(0, 2)}), (Integers{1, 2}));
    EXPECT_EQ(layers({PoolingMode::max, {3, 3}, square_window(1, 2)}), (Integers{1, 1, 1}));
}

TEST(Joining, StoresThePairsMiddleForLaterReadersOnly) {
    const auto pairs = [](bool is_read_early) {
        Graph graph;
        const Value middle = activated(graph, graph.convolve(features(graph, 64, 64), {256, 64, 1, 1}));
        const auto read = [&] { graph.check("peaks", graph.add(Reduce{Reduction::max, {2, 3}}, {middle})); };
        if (is_read_early) read();
        graph.check("result", graph.convolve(middle, {64, 256, 1, 1}));
        if (!is_read_early) read();
        return std::ranges::count(kernels_of(compile(graph.topology, hopper(), halves()).steps),
                                  "contraction_pair");
    };
    EXPECT_EQ(pairs(false), 1);
    EXPECT_EQ(pairs(true), 0);
}

/// A feed-forward block between two layer norms, whose residual is taken before or after the first.
Topology feed_forward(std::int64_t tokens, bool is_post_norm) {
    Graph graph;
    const auto dense = [&](Value rows, std::int64_t from, std::int64_t to) {
        return graph.add(FullyConnected{}, {rows, graph.weights({to, from}), graph.weights({to})});
    };
    const Value rows = activated(graph, graph.input({tokens, 768}));
    const Value scaled =
        graph.apply(Function::multiply, {graph.add(Normalize{{1}}, {rows}), graph.weights({768})});
    const Value norm = graph.apply(Function::add, {scaled, graph.weights({768})});
    const Value branch = dense(activated(graph, dense(norm, 768, 3072)), 3072, 768);
    graph.check("result", graph.apply(Function::add, {branch, is_post_norm ? norm : rows}));
    return graph.topology;
}

TEST(Joining, ALayerNormOfFewRowsTakesNoPhase) {
    const auto chain = [](bool is_post_norm, const CompileOptions& options) {
        const std::string all =
            compile(feed_forward(128, is_post_norm), hopper(), options).steps.at(0).selected.info.parameters;
        return all.substr(0, all.find(" groups"));
    };
    EXPECT_EQ(chain(false, halves()), "stages=3 phases=3");
    EXPECT_EQ(chain(true, halves()), "stages=4 phases=3");
    EXPECT_EQ(chain(true, halves({"join_layers"})), "stages=4 phases=4");
    EXPECT_EQ(chain(false, halves({"fold_layer_norm"})), "stages=4 phases=4");
}

TEST(Joining, ALayerNormThatIsStoredAnywayLeavesLargeMatmulsAlone) {
    const std::vector<Step> steps = compile(feed_forward(4096, true), hopper(), halves()).steps;
    EXPECT_EQ(kernels_of(steps),
              (Names{"pointwise", "rows_shared", "contraction_persistent", "contraction_persistent"}));
    // Its bias has taken the shift, beside the rows and their scale.
    EXPECT_EQ(steps.back().selected.problem->inputs.size(), 2 + 3);
}

TEST(Joining, ALargeMatmulNormalisesItsRows) {
    const auto norm_of_product = [](std::int64_t width, std::int64_t axis) {
        Graph graph;
        const Value rows = graph.add(MatMul{}, {graph.input({4096, 768}), graph.weights({768, width})});
        graph.check("both", graph.add(Concat{0}, {graph.add(Normalize{{axis}}, {rows}), rows}));
        return graph.topology;
    };
    const auto is_joined = [&](std::int64_t width, std::int64_t axis, const CompileOptions& options) {
        return contains(layers_of(norm_of_product(width, axis), options), 2);
    };
    EXPECT_TRUE(is_joined(768, 1, halves()));
    EXPECT_FALSE(is_joined(768, 1, halves({"join_layers"})));
    EXPECT_FALSE(is_joined(768, 0, halves()));
    EXPECT_FALSE(is_joined(776, 1, halves()));
    EXPECT_FALSE(is_joined(768, 1, {.precision = Precision::tf32}));
}

TEST(Joining, AMatmulTakesOnlyOneOfTheNormsAroundIt) {
    Graph graph;
    Value rows = activated(graph, graph.input({4096, 768}));
    for (int layer = 0; layer < 3; ++layer)
        rows = graph.add(MatMul{}, {graph.add(Normalize{{1}}, {rows}), graph.weights({768, 768})});
    graph.check("result", rows);
    EXPECT_EQ(layers_of(graph.topology, halves()), (Integers{1, 1, 2, 2, 1}));
}

TEST(Joining, LongAttentionsShareTheMapOfTheirMask) {
    const auto maps = [](std::int64_t tokens, const Shape& leading, const CompileOptions& options) {
        Graph graph;
        const Value mask = graph.input({leading[0], leading[1], tokens, tokens});
        Value rows = graph.input({8, 12, tokens, 64});
        for (int layer = 0; layer < 3; ++layer) rows = graph.add(Attention{}, {rows, rows, rows, mask});
        graph.check("result", rows);
        return std::ranges::count(kernels_of(compile(graph.topology, hopper(), options).steps), "mask_map");
    };
    EXPECT_EQ(maps(1024, {1, 1}, halves()), 1);
    EXPECT_EQ(maps(1024, {1, 1}, halves({"map_masks"})), 0);
    EXPECT_EQ(maps(1024, {1, 1}, {}), 0);
    EXPECT_EQ(maps(128, {1, 1}, halves()), 0);
    EXPECT_EQ(maps(1024, {8, 12}, halves()), 0);
}

}  // namespace
}  // namespace clarion::testing
