// Convolutions. The suite Tiles has the awkward sizes for every tier, and also runs under Oclgrind.

#include "graph.hpp"

namespace clarion::testing {
namespace {

using enum Function;

GRAPH_TEST(Convolution, KnownValues) {
    const Value image = graph.given(Tensor({1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}));
    const Value filter = graph.constant(Tensor({1, 1, 2, 2}, {1, 10, 100, 0}));
    const Window window{.strides = {2, 1}, .pads_begin = {1, 0}, .pads_end = {0, 1}};
    graph.expect("padded", graph.add(Convolution{window}, {image, filter}), {100, 200, 300, 754, 865, 906});
}

GRAPH_TEST(Tiles, Convolution) {
    graph.kernels = {"contraction_tiled"};
    const Window window{.strides = {2, 1}, .dilations = {1, 2}, .pads_begin = {1, 0}, .pads_end = {2, 3}};
    graph.check("asymmetric", graph.convolve(graph.input({2, 5, 7, 6}), {13, 5, 3, 2}, {window}));
}

GRAPH_TEST(Convolution, ChannelAndTileTails) {
    const Value image = graph.input({1, 3, 231, 231});
    graph.check("stem", graph.convolve(image, {45, 3, 3, 3}, {square_window(1, 2)}));
}

GRAPH_TEST(Convolution, OneAndThreeAxes) {
    graph.check("line", graph.add(Convolution{{.strides = {2}}},
                                  {graph.input({2, 3, 19}), graph.weights({5, 3, 4})}));
    const Window window{.strides = {1, 2, 1}, .pads_begin = {1, 0, 1}, .pads_end = {0, 1, 1}};
    graph.check("volume", graph.convolve(graph.input({2, 3, 4, 5, 6}), {7, 3, 2, 3, 3}, {window}));
}

GRAPH_TEST(Convolution, Groups) {
    const Value image = graph.input({2, 15, 6, 7});
    graph.check("grouped", graph.convolve(image, {21, 5, 3, 3}, {square_window(1), 3}));
    graph.check("multiplied", graph.convolve(image, {30, 1, 1, 1}, {.groups = 15}));
}

GRAPH_TEST(Convolution, WeightsThatAreInputs) {
    graph.check("dynamic",
                graph.add(Convolution{square_window(1)},
                          {graph.input({1, 8, 5, 6}), graph.input({9, 8, 3, 3}), graph.input({9})}));
}

GRAPH_TEST(Tiles, DepthwiseHonoursDilation) {
    graph.kernels = {"depthwise"};
    const Value image = graph.input({2, 8, 9, 11});
    const Value dilated = graph.convolve(image, {8, 1, 3, 3}, {square_window(2, 1, 2), 8});
    graph.check("strided", graph.convolve(dilated, {8, 1, 5, 3}, {square_window(1, 2), 8}));
}

GRAPH_TEST(Tiles, DepthwiseWithSeveralFiltersForAChannel) {
    graph.kernels = {"depthwise"};
    graph.tries_every_offer = true;
    const Value image = graph.convolve(graph.input({2, 4, 5, 9}), {4, 1, 1, 1}, {{}, 4});
    for (const std::int64_t multiplier : {2, 6})
        graph.check(std::to_string(multiplier),
                    graph.convolve(image, {4 * multiplier, 1, 3, 3}, {square_window(1, 2), 4}));
}

GRAPH_TEST(Tiles, DepthwiseWindowsInParts) {
    graph.kernels = {"depthwise"};
    graph.tries_every_offer = true;
    const Window along{.strides = {2}, .dilations = {2}, .pads_begin = {20}, .pads_end = {9}};
    graph.check("long", graph.convolve(graph.input({2, 4, 31}), {4, 1, 19}, {along, 4}));
    graph.check("dilated",
                graph.convolve(graph.input({1, 4, 14, 15}), {4, 1, 3, 3}, {square_window(12, 1, 12), 4}));
    const Window deep{
        .strides = {2, 1, 2}, .dilations = {2, 1, 1}, .pads_begin = {2, 1, 0}, .pads_end = {1, 1, 1}};
    graph.check("volume", graph.convolve(graph.input({2, 4, 6, 3, 8}), {8, 1, 3, 2, 3}, {deep, 4}));
}

GRAPH_TEST(Convolution, DepthwiseWithOddChannels) {
    const Window window{.dilations = {3}, .pads_begin = {4}, .pads_end = {1}};
    graph.check("line", graph.convolve(graph.input({3, 7, 23}), {7, 1, 4}, {window, 7}));
}

GRAPH_TEST(Convolution, DepthwiseWithALargeWindow) {
    graph.check("seven", graph.convolve(graph.input({2, 6, 9, 16}), {6, 1, 7, 7}, {square_window(3), 6}));
}

// The compiler takes a symbolic batch for a large one, and merges the two convolutions.
GRAPH_TEST(Convolution, ProjectionShortcut) {
    const Dimension batch = Dimension::symbol("batch");
    const Value shortcut =
        graph.convolve(graph.input({batch, 5, 63, 64}), {64, 5, 1, 1}, {square_window(0, 2)});
    const Value branch =
        graph.add(Convolution{}, {graph.input({batch, 8, 32, 32}), graph.weights({64, 8, 1, 1})});
    graph.check("block", graph.apply(relu, {graph.apply(add, {branch, shortcut})}));
    graph.runs = {{{"batch", 2}}, {{"batch", 1}}};
}

GRAPH_TEST(Convolution, SamePaddingAtOddAndEvenSizes) {
    const Dimension side = Dimension::symbol("side");
    const Dimension total = (floor_divide(side + 1, 2) - 1) * 2 + 3 - side;
    const Dimension before = floor_divide(total, 2);
    const Window window{
        .strides = {2, 2}, .pads_begin = {before, before}, .pads_end = {total - before, total - before}};
    graph.check("same", graph.convolve(graph.input({1, 8, side, side}), {8, 8, 3, 3}, {window}));
    graph.runs = {{{"side", 7}}, {{"side", 10}}, {{"side", 1}}};
}

GRAPH_TEST(TensorCores, Bottleneck) {
    graph.suits_tensor_cores = true;
    const Value image = graph.input({3, 64, 13, 11});
    const Value narrow = graph.apply(relu, {graph.convolve(image, {40, 64, 3, 3}, {square_window(1)})});
    graph.check("block",
                graph.apply(relu, {graph.apply(add, {graph.convolve(narrow, {64, 40, 1, 1}), image})}));
}

GRAPH_TEST(TensorCores, StridesAndColumnTails) {
    graph.suits_tensor_cores = true;
    const Value image = graph.input({2, 32, 29, 30});
    graph.check("strided", graph.convolve(image, {45, 32, 3, 3}, {square_window(2, 2, 2)}));
    graph.check("projected", graph.convolve(image, {136, 32, 1, 1}, {square_window(0, 2)}));
}

GRAPH_TEST(Convolution, ManyNarrowGroups) {
    const Value image = graph.input({2, 96, 9, 7});
    graph.check("fours", graph.convolve(image, {96, 4, 3, 3}, {square_window(1), 24}));
    graph.check("widening", graph.convolve(image, {120, 8, 3, 3}, {square_window(1, 2), 12}));
}

GRAPH_TEST(TensorCores, SymbolicBatch) {
    graph.suits_tensor_cores = true;
    const Value image = graph.input({Dimension::symbol("batch"), 128, 7, 7});
    graph.check("deep", graph.convolve(image, {72, 128, 3, 3}, {square_window(1)}));
    graph.runs = {{{"batch", 3}}, {{"batch", 1}}, {{"batch", 8}}};
}

// A halo lays out each of these numbers of channels in another way.
GRAPH_TEST(Large, HalosOfEverySlab) {
    graph.half_kernels = {"contraction_halo"};
    graph.suits_tensor_cores = true;
    for (const std::int64_t channels : {16, 24, 32, 64, 112}) {
        const Window window{.strides = {channels == 32 ? 2 : 1, 1},
                            .dilations = {1, channels == 64 ? 3 : 1},
                            .pads_begin = {1, 2},
                            .pads_end = {1, 0}};
        const Value image =
            graph.convolve(graph.input({2, channels, 19, 43}), {40, channels, 3, 3}, {window});
        graph.check(std::to_string(channels),
                    graph.add(Pooling{PoolingMode::max, {2, 2}, square_window(0, 2)}, {image}));
    }
}

// This is computed by phases.
GRAPH_TEST(Large, AWideConvolutionOfADoubledImage) {
    graph.suits_tensor_cores = true;
    graph.runs = {{{"x", 19}}, {{"x", 1}}};
    const Dimension x = Dimension::symbol("x");
    const Value doubled = graph.add(Resample{{2, 128, 14, 2 * x}}, {graph.input({2, 128, 7, x})});
    const Value sums = graph.convolve(doubled, {144, 128, 3, 3}, {square_window(1)});
    graph.check("decoded", graph.apply(add, {sums, graph.input({144, 14, 2 * x})}));
}

GRAPH_TEST(TensorCores, UpsampledAndJoinedSources) {
    graph.suits_tensor_cores = true;
    const Value enlarged = graph.add(Resample{{2, 32, 10, 14}}, {graph.input({2, 32, 5, 7})});
    const Value joined = graph.add(Concat{1}, {enlarged, graph.input({2, 16, 10, 14})});
    graph.check("decoded", graph.convolve(joined, {32, 48, 3, 3}, {square_window(1)}));
}

}  // namespace
}  // namespace clarion::testing
