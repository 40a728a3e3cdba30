// Shapes and spellings that fast kernels take only after a pass has rewritten them.

#include "graph.hpp"

#include <cmath>

namespace clarion::testing {
namespace {

using enum Function;

GRAPH_TEST(Corners, DenselyConnectedLayers) {
    std::vector parts{graph.apply(relu, {graph.input({2, 8, 5, 6})})};
    for (std::int64_t channels = 8; channels < 32; channels += 8)
        parts.push_back(graph.convolve(graph.add(Concat{1}, parts), {8, channels, 3, 3}, {square_window(1)}));
    graph.check("all", graph.add(Concat{1}, parts));
    graph.check("with_another_end", graph.add(Concat{1}, {parts[3], parts[0], parts[1], parts[0]}));
    graph.check("along_another_axis", graph.add(Concat{2}, {parts[0], parts[1], parts[2]}));
}

GRAPH_TEST(Corners, OddChannelsThroughManyLayers) {
    graph.is_rewritten_for_gpus = true;
    const Value stem = graph.apply(sigmoid, {graph.convolve(graph.input({2, 3, 6, 8}), {10, 3, 1, 1})});
    const Value each = graph.convolve(stem, {10, 1, 3, 3}, {square_window(1), 10});
    const Value pooled = graph.add(Pooling{PoolingMode::max, {2, 2}, square_window(0, 2)}, {each});
    const Value enlarged = graph.add(Resample{{2, 10, 6, 8}, Interpolation::linear}, {pooled});
    const Value gate = graph.input({2, 1, 6, 8});
    const Value sum = graph.apply(add, {graph.apply(multiply, {enlarged, gate}), stem});
    graph.check("widened", graph.convolve(sum, {5, 10, 3, 3}, {square_window(1)}));
    graph.check("means", graph.add(Reduce{Reduction::mean, {1}, false}, {stem}));
    const Value inverse = graph.apply(reciprocal, {graph.apply(add, {stem, graph.weights({10, 1, 1})})});
    graph.check("padded", graph.convolve(graph.apply(tanh, {inverse}), {5, 10, 1, 1}));
}

GRAPH_TEST(Corners, OddDepthsAndHeads) {
    graph.is_rewritten_for_gpus = true;
    const Value turned = graph.add(Permute{{0, 2, 1}}, {graph.input({2, 197, 120})});
    graph.check("mixed", graph.add(FullyConnected{}, {turned, graph.weights({90, 197})}));
    graph.check("heads", graph.add(Attention{0.3F}, {graph.input({2, 3, 19, 10}), graph.input({2, 3, 21, 10}),
                                                     graph.input({2, 3, 21, 12})}));
}

GRAPH_TEST(Corners, AHeadThatNoFlashKernelTakes) {
    const Value keys = graph.input({2, 11, 520});
    graph.check("result", graph.add(Attention{0.1F}, {graph.input({2, 9, 520}), keys, keys}));
}

GRAPH_TEST(Corners, WideHeadsOfOddSizesAndUnderMasks) {
    graph.is_rewritten_for_gpus = true;
    // A row of the lowest value weighs all keys alike, and one of -inf gives zeros.
    constexpr float lowest = -3.4e38F, never = -INFINITY;
    const Value mask = graph.given(
        Tensor({4, 3}, {0, 1, lowest, lowest, lowest, lowest, never, -1, 2, never, never, never}));
    for (const std::int64_t width : {138, 260, 530})
        graph.check(std::to_string(width),
                    graph.add(Attention{0.1F}, {graph.input({2, 4, width}), graph.input({2, 3, width}),
                                                graph.input({2, 3, width}), mask}));
}

GRAPH_TEST(Corners, HeadsOfASymbolicSize) {
    const auto rows = [&] { return graph.input({2, 12, Dimension::symbol("pixels")}); };
    graph.check("result", graph.add(Attention{0.2F}, {rows(), rows(), rows()}));
    graph.runs = {{{"pixels", 70}}, {{"pixels", 1}}};
}

GRAPH_TEST(Corners, ChannelsThatAttendToEachOther) {
    graph.is_rewritten_for_gpus = true;
    const auto channels = [&] { return graph.add(Permute{{0, 2, 3, 1}}, {graph.input({2, 196, 3, 16})}); };
    const Value norms = graph.add(Broadcast{{2, 3, 16, 196}}, {graph.input({2, 3, 16, 1}, {2, 4})});
    const Value queries =
        graph.apply(multiply, {graph.apply(divide, {channels(), norms}), graph.weights({3, 1, 1})});
    const Value keys = graph.apply(divide, {channels(), graph.input({16, 1}, {2, 4})});
    const Value heads = graph.add(Attention{0.7F}, {queries, keys, channels()});
    graph.check("tokens", graph.add(Reshape{{2, 196, 48}}, {graph.add(Permute{{0, 3, 1, 2}}, {heads})}));
}

GRAPH_TEST(Corners, UnfoldingWithChannelsLast) {
    const Value lines = graph.add(Permute{{0, 2, 1}}, {graph.input({2, 13, 16})});
    const Value windows = graph.add(Gather{2}, {lines, graph.input({3, 11}, {0, 12}, ElementType::i64)});
    graph.check("sums", graph.add(Reduce{Reduction::sum, {2}}, {windows}));
}

GRAPH_TEST(Corners, ThinProducts) {
    graph.is_rewritten_for_gpus = true;
    const Dimension points = Dimension::symbol("points");
    const Value turned = graph.add(Permute{{0, 2, 1}}, {graph.input({16, 3, points})});
    graph.check("batched", graph.add(MatMul{}, {turned, graph.input({16, 3, 3})}));
    graph.check("shared", graph.add(FullyConnected{}, {graph.input({1003, 7}), graph.weights({6, 7})}));
    graph.runs = {{{"points", 1001}}, {{"points", 1}}};
}

GRAPH_TEST(Corners, PadsBeforeConvolutions) {
    graph.is_rewritten_for_gpus = true;
    const Value image = graph.input({2, 3, 6, 7});
    const auto convolved = [&](const Pad& pad, const Shape& filters, const Convolution& convolution) {
        return graph.convolve(graph.add(pad, {image}), filters, convolution);
    };
    graph.check("strided", convolved({{0, 0, 0, 1}, {0, 0, 1, 2}}, {8, 3, 3, 3}, {square_window(1, 2)}));
    graph.check("beyond the window", convolved({{0, 0, 2, 3}, {0, 0, 0, 4}}, {3, 1, 1, 2}, {{}, 3}));
    graph.check("with ones", convolved({{0, 0, 1, 1}, {0, 0, 1, 1}, 1}, {8, 3, 3, 3}, {}));
    graph.check("more channels", convolved({{0, 1, 1, 1}, {0, 0, 1, 1}}, {8, 4, 3, 3}, {}));
}

GRAPH_TEST(Corners, PointwiseNodesAfterAConcat) {
    const Dimension width = Dimension::symbol("width");
    const Value image = graph.input({2, 8, 3, width});
    const Value shared = graph.convolve(image, {5, 8, 1, 1});
    const Value joined = graph.add(
        Concat{1}, {shared, graph.convolve(shared, {8, 5, 1, 1}), graph.add(Slice{1, 2, 1}, {image})});
    const Value scaled = graph.apply(multiply, {graph.weights({14, 1, 1}), joined});
    const Value gated = graph.apply(subtract, {graph.input({3, width}), scaled});
    graph.check("channels", graph.apply(relu, {graph.apply(add, {gated, graph.input({2, 14, 3, width})})}));
    const Value longer = graph.add(Concat{-1}, {graph.weights({2, 8, 3, 1}), graph.apply(tanh, {image})});
    graph.check("pixels", graph.apply(add, {longer, graph.input({width + 1})}));
    graph.runs = {{{"width", 6}}, {{"width", 1}}};
}

GRAPH_TEST(Corners, PointwiseNodesAfterAShuffleAndACrop) {
    const Dimension batch = Dimension::symbol("batch");
    const auto shuffled = [&] {
        const Value image = graph.convolve(graph.input({batch, 8, 4, 5}), {24, 8, 1, 1});
        const Value phases = graph.add(Reshape{{batch, 2, 2, 6, 4, 5}}, {image});
        return graph.add(Reshape{{batch, 6, 8, 10}}, {graph.add(Permute{{0, 3, 4, 1, 5, 2}}, {phases})});
    };
    const auto cropped = [&] { return graph.add(Slice{3, 1, 8}, {shuffled()}); };
    graph.check("by channel", graph.apply(relu, {graph.apply(add, {cropped(), graph.weights({6, 1, 1})})}));
    graph.check("by line", graph.apply(subtract, {graph.weights({8, 1}), cropped()}));
    graph.check("by column", graph.apply(multiply, {cropped(), graph.weights({8})}));
    const Value joined = graph.add(Concat{1}, {graph.input({batch, 2, 8, 10}), shuffled()});
    graph.check("joined", graph.convolve(joined, {8, 8, 1, 1}));
    graph.runs = {{{"batch", 2}}, {{"batch", 1}}};
}

GRAPH_TEST(Corners, AttentionInMaskedWindows) {
    graph.is_rewritten_for_gpus = true;
    const Shape heads{6, 2, 9, 8};
    const Value keys = graph.add(Permute{{0, 1, 3, 2}}, {graph.input(heads)});
    const Value scores =
        graph.apply(multiply, {graph.add(MatMul{}, {graph.input(heads), keys}), graph.weights({2, 1, 1})});
    const Value biased = graph.apply(add, {graph.weights({1, 2, 9, 9}), scores});
    const Value by_window = graph.add(Reshape{{2, 3, 2, 9, 9}}, {biased});
    const Value shifted = graph.apply(add, {by_window, graph.input({1, 3, 1, 9, 9}, {-4, 0})});
    // Some rows are masked whole, and so weigh all values alike.
    const Value is_masked =
        graph.apply(less, {graph.input({2, 1, 1, 9, 1}), graph.input({2, 1, 1, 1, 9}, {-0.5, 0.5})});
    const Value masked = graph.apply(select, {is_masked, graph.scalar(-3.4e38F), shifted});
    const Value weights = graph.add(Softmax{}, {graph.add(Reshape{{6, 2, 9, 9}}, {masked})});
    graph.check("result", graph.add(MatMul{}, {weights, graph.input(heads)}));
}

GRAPH_TEST(Corners, ScoresThatAreScaledAfterAMask) {
    const auto attend = [&](const auto& change) {
        const Value products = graph.add(MatMul{}, {graph.input({2, 9, 8}), graph.input({2, 8, 11})});
        const Value scores = change(graph.apply(add, {products, graph.input({2, 9, 11}, {-3, 3})}));
        return graph.add(MatMul{}, {graph.add(Softmax{}, {scores}), graph.input({2, 11, 8})});
    };
    const Value mask = graph.input({9, 11}, {0, 4});
    graph.check("divided", attend([&](Value scores) {
                    return graph.apply(subtract, {graph.apply(divide, {scores, graph.scalar(3)}), mask});
                }));
    graph.check("negated",
                attend([&](Value scores) { return graph.apply(multiply, {graph.scalar(-2), scores}); }));
    graph.check("subtracted", attend([&](Value scores) { return graph.apply(subtract, {mask, scores}); }));
}

GRAPH_TEST(Corners, ABiasForEachOfMergedHeads) {
    const Value products = graph.add(MatMul{}, {graph.input({6, 9, 8}), graph.input({6, 8, 11})});
    const Value biased = graph.apply(add, {graph.input({6, 1, 11}, {-3, 3}), products});
    const Value scores =
        graph.apply(add, {graph.add(Reshape{{2, 3, 9, 11}}, {biased}), graph.input({2, 1, 9, 11})});
    const Value weights = graph.add(Reshape{{6, 9, 11}}, {graph.add(Softmax{}, {scores})});
    graph.check("result", graph.add(MatMul{}, {weights, graph.input({6, 11, 8})}));
}

GRAPH_TEST(Corners, HalvesUnderAMaskOfF32) {
    graph.is_rewritten_for_gpus = true;
    // The first row's keys all have the same huge mask, which f16 could not hold.
    const Value mask = graph.given(Tensor({2, 2}, {-3e38F, -3e38F, -3e38F, 0}));
    for (const std::int64_t width : {8, 600}) {
        std::vector<float> values(2 * width, 1);
        std::fill_n(values.begin(), width, 3);
        const Value heads = graph.given(Tensor({1, 2, width}, values).convert(ElementType::f16));
        std::vector<double> expected(2 * width, 1);
        std::fill_n(expected.begin(), width, 2);
        graph.expect(std::to_string(width), graph.add(Attention{1.0F / 1024}, {heads, heads, heads, mask}),
                     expected);
    }
}

GRAPH_TEST(Corners, ANormOfWidenedHalves) {
    const Value wide = graph.add(Reorder{ElementType::f32}, {graph.input({5, 40}, {}, ElementType::f16)});
    graph.check("norm", graph.add(RmsNormalize{}, {wide}));
    graph.check("softmax", graph.add(Softmax{}, {wide}));
}

GRAPH_TEST(Corners, LargePoolingWindows) {
    graph.is_rewritten_for_gpus = true;
    const Value image = graph.input({2, 3, 13, 14});
    graph.check("whole", graph.add(Pooling{PoolingMode::max, {13, 14}}, {image}));
    graph.check("cropped", graph.add(Pooling{PoolingMode::average, {6, 6}, {{6, 6}}}, {image}));
    graph.check("overhanging", graph.add(Pooling{PoolingMode::average, {6, 6}, {{6, 6}}, true}, {image}));
    graph.check("overlapping", graph.add(Pooling{PoolingMode::max, {6, 6}, {{3, 6}}}, {image}));
}

GRAPH_TEST(Corners, ATransposedConvolution) {
    const Value doubled = graph.transposed_convolution(graph.input({2, 12, 5, 3}), 64);
    graph.check("result", graph.apply(add, {doubled, graph.input({2, 64, 10, 6})}));
}

GRAPH_TEST(Corners, LogarithmsOfWeightsMakeNoAttention) {
    const Value products = graph.add(MatMul{}, {graph.input({2, 9, 8}), graph.input({2, 8, 11})});
    const Value logarithms = graph.add(Softmax{.logarithmic = true}, {products});
    graph.check("result", graph.add(MatMul{}, {logarithms, graph.input({2, 11, 8})}));
}

GRAPH_TEST(Corners, QueriesThatShareTheirKeys) {
    graph.is_rewritten_for_gpus = true;
    const Dimension keys = Dimension::symbol("keys");
    const auto repeated = [&](const Shape& once) {
        const Value each = graph.add(Broadcast{{2, 2, 3, keys, 8}}, {graph.input(once)});
        return graph.add(Reshape{{2, 6, keys, 8}}, {each});
    };
    const Value queries = graph.input({2, 6, 5, 8});
    const Value grouped = repeated({2, 2, 1, keys, 8}), tiled = repeated({2, 1, 3, keys, 8});
    graph.check("open", graph.add(Attention{}, {queries, grouped, tiled}));
    for (const Shape& mask : {Shape{keys}, Shape{2, 1, 5, keys}, Shape{6, 1, keys}})
        graph.check(to_string(mask), graph.add(Attention{}, {queries, grouped, grouped, graph.input(mask)}));
    graph.runs = {{{"keys", 7}}, {{"keys", 1}}};
}

GRAPH_TEST(Corners, SpeltNorms) {
    const Value image = graph.convolve(graph.input({2, 8, 5, 6}), {16, 8, 1, 1});
    for (const Integers& axes : {Integers{1}, Integers{3}, Integers{2, 3}, Integers{0, 2}})
        graph.check(to_string(Shape(axes.begin(), axes.end())), graph.spelt_norm(image, axes));
}

GRAPH_TEST(Corners, AFewWideFilters) {
    graph.is_rewritten_for_gpus = true;
    const Value image = graph.input({2, 64, 9, Dimension::symbol("width")});
    graph.check("same", graph.convolve(image, {3, 64, 7, 7}, {square_window(3)}));
    const Window uneven{.strides = {2, 1}, .dilations = {1, 2}, .pads_begin = {0, 4}, .pads_end = {1, 2}};
    graph.check("uneven", graph.convolve(image, {2, 64, 7, 5}, {uneven}));
    graph.runs = {{{"width", 12}}, {{"width", 3}}};
}

GRAPH_TEST(Corners, SinesOfAnySize) {
    for (const float bound : {1e-3F, 7.0F, 6e4F}) {
        const Value angles = graph.apply(multiply, {graph.input({16, 24}, {-bound, bound}), graph.scalar(3)});
        for (const Function function : {sin, cos})
            graph.check(std::to_string(bound) + (function == sin ? " sin" : " cos"),
                        graph.apply(function, {angles}));
    }
}

GRAPH_TEST(Corners, SquaresAlongALongLine) {
    graph.is_rewritten_for_gpus = true;
    const Value line = graph.input({2, 20'011});
    graph.check("mean", graph.add(Reduce{Reduction::mean, {1}}, {graph.apply(multiply, {line, line})}));
}

GRAPH_TEST(Corners, SumsOfSquares) {
    const Value data = graph.input({3, 37, 16}, {1, 3});
    const auto sum_of_squares = [&](Value terms, Reduction reduction, const Integers& axes) {
        return graph.add(Reduce{reduction, axes, false}, {graph.apply(multiply, {terms, terms})});
    };
    const auto less = [&](const Shape& shape) { return graph.apply(subtract, {data, graph.input(shape)}); };
    graph.check("plain", sum_of_squares(data, Reduction::sum, {2}));
    graph.check("centred", sum_of_squares(less({3, 1, 16}), Reduction::mean, {1}));
    graph.check("on_one_number", sum_of_squares(less({}), Reduction::sum, {0, 2}));
    graph.check("distances", sum_of_squares(less({37, 1}), Reduction::sum, {1}));
    graph.check("largest", sum_of_squares(less({16}), Reduction::max, {0}));
}

GRAPH_TEST(Corners, SamplingAllChannelsAtOnce) {
    const Value image = graph.convolve(graph.input({2, 8, 5, 7}), {24, 8, 1, 1});
    const Value boxes = graph.given(Tensor({2, 4}, {0, 1, 4, 3, 2.5, 0, 9, 4}));
    const Value places = graph.given(Tensor::of_integers({2}, {1, 0}));
    // An output would have its channels first.
    const auto mixed = [&](Value samples) { return graph.convolve(samples, {8, 24, 1, 1}); };
    graph.check("grid", mixed(graph.add(GridSample{}, {image, graph.input({2, 3, 4, 2}, {-1.2, 1.2})})));
    graph.check("aligned", mixed(graph.add(RoiAlign{2, 3}, {graph.input({2, 24, 5, 7}), boxes, places})));
    graph.check("pooled", mixed(graph.add(RoiPool{2, 3}, {image, boxes, places})));
    graph.check("rows", graph.add(Gather{0},
                                  {graph.input({9, 16}), graph.input({3, 2}, {-12, 12}, ElementType::i64)}));
}

GRAPH_TEST(Corners, ReshapesAroundAPermute) {
    const auto shuffled = [&](const Shape& before, const Integers& order, const Shape& after) {
        const Value heads = graph.add(Permute{{0, 2, 1, 3}}, {graph.input({2, 4, 3, 5})});
        return graph.add(Reshape{after}, {graph.add(Permute{order}, {graph.add(Reshape{before}, {heads})})});
    };
    graph.check("parted_again", shuffled({6, 4, 5}, {0, 2, 1}, {2, 3, 5, 4}));
    graph.check("merged", shuffled({3, 2, 2, 2, 5}, {0, 1, 4, 2, 3}, {6, 5, 2, 2}));
    graph.check("dropped", shuffled({1, 24, 5}, {0, 2, 1}, {5, 24}));
    graph.check("moved_axes_change", shuffled({6, 4, 5}, {0, 2, 1}, {6, 4, 5}));
    graph.check("first_axis_moves", shuffled({4, 6, 5}, {1, 0, 2}, {2, 3, 4, 5}));
    graph.check("flattened", shuffled({6, 4, 5}, {0, 2, 1}, {120}));
}

GRAPH_TEST(Corners, ReshapesBetweenConvolutions) {
    const Value image = graph.convolve(graph.input({2, 8, 3, 5}), {32, 8, 1, 1});
    const Value phases =
        graph.add(Permute{{0, 1, 4, 2, 5, 3}}, {graph.add(Reshape{{2, 8, 2, 2, 3, 5}}, {image})});
    const Value shuffled = graph.apply(relu, {graph.add(Reshape{{2, 8, 6, 10}}, {phases})});
    const Value reflected =
        graph.add(Gather{3}, {shuffled, graph.constant(Tensor::of_integers({5}, {1, 0, 1, 9, 8}))});
    graph.check("result", graph.convolve(reflected, {8, 8, 3, 3}));
}

}  // namespace
}  // namespace clarion::testing
