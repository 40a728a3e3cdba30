// Layers that one kernel computes together on NVIDIA's later cards.

#include "graph.hpp"

#include <utility>

namespace clarion::testing {
namespace {

using enum Function;

Value clipped(Graph& graph, Value value) {
    return graph.apply(clamp, {value, graph.scalar(0), graph.scalar(1)});
}

Value mixed(Graph& graph, Value image, std::int64_t from, std::int64_t to) {
    return graph.convolve(image, {to, from, 1, 1});
}

Value filtered(Graph& graph, Value image, std::int64_t channels, std::int64_t taps, const Window& window) {
    return graph.convolve(image, {channels, 1, taps, taps}, {window, channels});
}

/// Its channels lie side by side, which an input's do not.
Value features(Graph& graph, Shape shape) {
    const std::int64_t channels = std::exchange(shape[1], 8).value();
    return graph.convolve(graph.input(shape), {channels, 8, 3, 3}, {square_window(1)});
}

Value pooled(Graph& graph, Value image, PoolingMode mode) {
    return graph.add(Pooling{mode, {2, 2}, square_window(0, 2)}, {image});
}

Value dense(Graph& graph, Value rows, std::int64_t from, std::int64_t to) {
    return graph.add(FullyConnected{}, {rows, graph.weights({to, from}), graph.weights({to})});
}

/// Its rows have a mean of several deviations.
Value scaled_norm(Graph& graph, Value rows, std::int64_t width) {
    const Value normalised = graph.add(Normalize{{-1}}, {graph.apply(add, {rows, graph.scalar(2)})});
    return graph.apply(multiply, {normalised, graph.weights({width})});
}

GRAPH_TEST(Joined, LayerNormsBeforeMatmuls) {
    graph.half_kernels = {"contraction_emulated", "contraction_mma_sync"};
    graph.runs = {{{"tokens", 37}}, {{"tokens", 1}}};
    const Value rows = scaled_norm(graph, graph.input({2, Dimension::symbol("tokens"), 200}), 200);
    const Value narrow = graph.apply(gelu, {dense(graph, rows, 200, 24)});
    graph.check("twice", dense(graph, graph.add(Normalize{{2}}, {narrow}), 24, 45));
    graph.check("other", graph.add(MatMul{}, {rows, graph.weights({200, 72})}));
}

GRAPH_TEST(Joined, LayerNormThatIsAlsoAResidual) {
    graph.half_kernels = {"contraction_emulated", "contraction_wgmma",
                          "contraction_wgmma tile=128x64 warps=4 stages=2 ahead=2 splits=1 fetch=early"};
    graph.half_instruction = MatrixInstruction::wgmma;
    const Value rows =
        graph.apply(add, {scaled_norm(graph, graph.input({150, 96}), 96), graph.weights({96})});
    const Value wide = graph.apply(relu, {dense(graph, rows, 96, 160)});
    const Value block = graph.apply(add, {dense(graph, wide, 160, 96), rows});
    graph.check("next", dense(graph, scaled_norm(graph, block, 96), 96, 40));
}

GRAPH_TEST(Joined, NormsAfterMatmuls) {
    graph.half_kernels = {"contraction_persistent"};
    graph.half_instruction = MatrixInstruction::wgmma;
    graph.tries_every_offer = true;
    const Value rows = graph.input({3, 50, 384});
    const Value sum = graph.apply(add, {dense(graph, graph.input({3, 50, 72}), 72, 384), rows});
    const Value narrow = dense(graph, graph.apply(relu, {scaled_norm(graph, sum, 384)}), 384, 96);
    const Value rms = graph.apply(multiply, {graph.add(RmsNormalize{}, {narrow}), graph.input({3, 1, 96})});
    graph.check("residual", graph.apply(add, {dense(graph, graph.apply(relu, {rms}), 96, 96), narrow}));
}

// More tiles than a GPU has compute units, and then fewer, so that groups differ in their numbers of
// exchanges.
GRAPH_TEST(Large, NormsAfterProductsOfManyTiles) {
    graph.half_kernels = {"contraction_persistent", "contraction_persistent tile=128x64 teams=2",
                          "contraction_persistent tile=256x128 teams=1"};
    graph.half_instruction = MatrixInstruction::wgmma;
    graph.runs = {{{"tokens", 7000}}, {{"tokens", 130}}, {{"tokens", 3500}}, {{"tokens", 1}}};
    // The tiles of a row have different means.
    std::vector<float> ramp(640);
    for (std::size_t column = 0; column < ramp.size(); ++column) ramp[column] = column / 256.0F;
    const Value product = dense(graph, graph.input({Dimension::symbol("tokens"), 16}), 16, 640);
    const Value rows = graph.apply(add, {product, graph.constant(Tensor({640}, ramp))});
    graph.check("normalised", graph.add(Normalize{{1}}, {rows}));
}

GRAPH_TEST(Joined, InvertedResiduals) {
    graph.half_kernels = {"separable"};
    graph.tries_every_offer = true;
    const Value image = features(graph, {2, 24, 19, 21});
    const Value wide = clipped(graph, mixed(graph, image, 24, 144));
    const Value smooth = clipped(graph, filtered(graph, wide, 144, 3, square_window(1)));
    const Value same = graph.apply(add, {mixed(graph, smooth, 144, 24), image});
    const Value again = graph.apply(sigmoid, {mixed(graph, same, 24, 96)});
    graph.check("strided", mixed(graph, filtered(graph, again, 96, 3, square_window(1, 2)), 96, 40));
}

GRAPH_TEST(Joined, ExpansionOrProjectionAlone) {
    graph.half_kernels = {"separable"};
    graph.tries_every_offer = true;
    const Value image = features(graph, {3, 40, 7, 9});
    const Value scaled = graph.apply(multiply, {mixed(graph, image, 40, 120), graph.input({120, 1, 1})});
    const Value wide = graph.apply(gelu, {filtered(graph, scaled, 120, 5, square_window(2))});
    graph.check("expanded", wide);
    graph.check("projected", mixed(graph, filtered(graph, wide, 120, 3, square_window(2, 1, 2)), 120, 13));
}

GRAPH_TEST(Joined, UnevenWindowsOfAnySize) {
    graph.half_kernels = {"separable"};
    graph.runs = {{{"images", 1}, {"y", 3}, {"x", 4}}, {{"images", 2}, {"y", 37}, {"x", 18}}};
    const Value image =
        features(graph, {Dimension::symbol("images"), 16, Dimension::symbol("y"), Dimension::symbol("x")});
    const Window window{.strides = {3, 2}, .pads_begin = {0, 2}, .pads_end = {1, 0}};
    const Value narrow = graph.convolve(mixed(graph, image, 16, 8), {8, 1, 2, 4}, {window, 8});
    graph.check("uneven", mixed(graph, graph.apply(relu, {narrow}), 8, 72));
}

GRAPH_TEST(Joined, PairsWithAndWithoutAnotherReader) {
    graph.half_kernels = {"contraction_pair"};
    graph.tries_every_offer = true;
    graph.runs = {{{"images", 3}}, {{"images", 1}}};
    const Shape shape{Dimension::symbol("images"), 72, 9, 11};
    const Value sum =
        graph.apply(add, {mixed(graph, features(graph, {shape[0], 40, 9, 11}), 40, 72), graph.input(shape)});
    const Value block = graph.apply(relu, {sum});
    const Value narrow = graph.convolve(mixed(graph, block, 72, 24), {24, 24, 3, 3}, {square_window(1)});
    graph.check(
        "block",
        graph.apply(add, {mixed(graph, graph.apply(gelu, {mixed(graph, narrow, 24, 128)}), 128, 72), block}));
}

GRAPH_TEST(Joined, PoolingAfterAConvolution) {
    graph.half_kernels = {"contraction_halo"};
    graph.half_instruction = MatrixInstruction::wgmma;
    graph.suits_tensor_cores = true;
    const Value signs = graph.apply(multiply, {features(graph, {2, 40, 19, 35}), graph.weights({40, 1, 1})});
    const Value largest = pooled(graph, graph.apply(gelu, {signs}), PoolingMode::max);
    const Value next = graph.apply(relu, {graph.convolve(largest, {21, 40, 3, 3}, {square_window(1)})});
    graph.check("means", graph.apply(tanh, {pooled(graph, next, PoolingMode::average)}));
}

GRAPH_TEST(Joined, PixelsOfNarrowLayersShareARow) {
    graph.half_kernels = {"contraction_halo tile=128x32 teams=3",
                          "contraction_halo tile=64x32 teams=2 merged=4",
                          "contraction_halo tile=256x32 teams=2 merged=2"};
    graph.half_instruction = MatrixInstruction::wgmma;
    const Value image = pooled(graph, features(graph, {2, 16, 21, 75}), PoolingMode::max);
    const Window window{.strides = {2, 1}, .pads_begin = {1, 3}, .pads_end = {0, 1}};
    graph.check("few", graph.convolve(clipped(graph, graph.convolve(image, {16, 16, 2, 5}, {window})),
                                      {3, 16, 3, 2}));
}

}  // namespace
}  // namespace clarion::testing
