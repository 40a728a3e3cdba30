// Scales are powers of two, so that floats and integers round alike and every level must match.

#include "graph.hpp"

namespace clarion::testing {
namespace {

using enum Function;

constexpr ElementType i8 = ElementType::i8;
constexpr ElementType u8 = ElementType::u8;

Value levels(Graph& graph, const Shape& shape, ElementType element, Spread spread = {-100, 100}) {
    return graph.constant(random_tensor({element, shape}, spread, shape.size()));
}

Value dequantize(Graph& graph, Value levels, float zero, Value scale) {
    const Value steps = graph.add(Reorder{ElementType::f32}, {levels});
    return graph.apply(multiply,
                       {zero == 0 ? steps : graph.apply(subtract, {steps, graph.scalar(zero)}), scale});
}

Value quantize(Graph& graph, Value values, float zero, float scale, ElementType element) {
    const float lowest = element == i8 ? -128 : 0;
    const Value steps = graph.apply(round, {graph.apply(divide, {values, graph.scalar(scale)})});
    return graph.add(Reorder{element},
                     {graph.apply(clamp, {graph.apply(add, {steps, graph.scalar(zero)}), graph.scalar(lowest),
                                          graph.scalar(lowest + 255)})});
}

/// With a scale for each of the first axis.
Value weights(Graph& graph, const Shape& shape) {
    std::vector<float> scales(shape[0].value());
    for (std::size_t index = 0; index < scales.size(); ++index) scales[index] = 1.0F / (256 << index % 3);
    Shape by_output(shape.size(), 1);
    by_output[0] = shape[0];
    return dequantize(graph, levels(graph, shape, i8), 0, graph.constant(Tensor(by_output, scales)));
}

GRAPH_TEST(Types, ConvolutionsOfBytes) {
    graph.kernels = {"contraction_emulated"};
    const Value image = graph.input({2, 48, 9, 7}, {200, 255}, u8);
    graph.check("mixed",
                graph.add(Convolution{square_window(1)}, {image, levels(graph, {45, 48, 3, 3}, i8)}));
    graph.check("unsigned", graph.add(Convolution{square_window(2, 2, 2)},
                                      {image, levels(graph, {32, 48, 3, 3}, u8, {200, 255})}));
    const Value few = graph.input({1, 3, 13, 11}, {-128, 127}, i8);
    graph.check("strided",
                graph.add(Convolution{square_window(3, 2)}, {few, levels(graph, {20, 3, 7, 7}, i8)}));
    graph.check("depthwise",
                graph.add(Convolution{square_window(1), 48}, {image, levels(graph, {48, 1, 3, 3}, i8)}));

    graph.check("groups",
                graph.add(Convolution{square_window(1), 3}, {image, levels(graph, {96, 16, 3, 3}, i8)}));

    const Value line = graph.given(Tensor::of_integers({1, 1, 3}, {255, 1, 200}).convert(u8));
    const Value taps = graph.constant(Tensor::of_integers({1, 1, 2}, {-128, 127}).convert(i8));
    graph.expect("known", graph.add(Convolution{}, {line, taps}), {-32513, 25272});
}

GRAPH_TEST(Types, AWindowPadsBytesWithZerosBehindAnotherPad) {
    const Value image = graph.input({1, 3, 6, 6}, {0, 256}, ElementType::u8);
    const Value padded = graph.add(Pad{{0, 0, 1, 1}, {0, 0, 1, 1}, 5}, {image});
    const Value filters = graph.constant(random_tensor({ElementType::i8, {4, 3, 3, 3}}, {-128, 128}, 1));
    const Window window{.strides = {2, 2}, .dilations = {1, 1}, .pads_begin = {0, 0}, .pads_end = {1, 1}};
    graph.check("sums", graph.add(Convolution{.window = window}, {padded, filters}));
}

GRAPH_TEST(Types, QuantizingRoundsTiesToEvenAndSaturates) {
    const Value values =
        graph.given(Tensor({8}, std::vector{-1e30F, -700.0F, -1.0F, 1.0F, 3.0F, 5.2F, 6e4F, 3e7F}));
    graph.expect("no zero point", quantize(graph, values, 0, 2, u8), {0, 0, 0, 0, 2, 3, 255, 255});
    graph.expect("odd", quantize(graph, values, 3, 2, u8), {0, 0, 3, 3, 5, 6, 255, 255});
    graph.expect("signed", quantize(graph, values, -5, 2, i8), {-128, -128, -5, -5, -3, -2, 127, 127});
    graph.expect("and back", dequantize(graph, quantize(graph, values, -7, 2, i8), -7, graph.scalar(2)),
                 {-242, -242, 0, 0, 4, 6, 268, 268});
}

GRAPH_TEST(Types, AQuantizedResidualBlock) {
    graph.kernels = {"contraction_emulated"};
    const Value eighth = graph.scalar(0.125);
    const auto requantize = [&](Value values, float zero, ElementType element) {
        return dequantize(graph, quantize(graph, values, zero, 0.125, element), zero, eighth);
    };
    const Value input = dequantize(graph, graph.input({2, 32, 9, 7}, {90, 150}, u8), 120, eighth);
    const Value wide = graph.add(Convolution{square_window(1)}, {input, weights(graph, {48, 32, 3, 3})});
    const Value hidden = requantize(graph.apply(relu, {wide}), -128, i8);
    const Value each = graph.add(Convolution{square_window(1), 48}, {hidden, weights(graph, {48, 1, 3, 3})});
    const Value narrow = graph.add(Convolution{}, {requantize(each, -3, i8), weights(graph, {32, 48, 1, 1})});
    const Value sum = requantize(graph.apply(add, {requantize(narrow, 7, u8), input}), 100, u8);
    graph.check("pooled",
                quantize(graph, graph.add(Pooling{PoolingMode::max, {3, 3}, square_window(1, 2)}, {sum}), 5,
                         0.25, i8));
}

GRAPH_TEST(Types, AQuantizedLayer) {
    graph.kernels = {"contraction_emulated"};
    const Dimension rows = Dimension::symbol("rows");
    graph.runs = {{{"rows", 1}}, {{"rows", 37}}};
    const Value data = dequantize(graph, graph.input({rows, 80}, {-128, 127}, i8), -9, graph.scalar(0.03125));
    graph.check("levels", quantize(graph, graph.add(FullyConnected{}, {data, weights(graph, {45, 80})}), 128,
                                   0.0625, u8));
}

}  // namespace
}  // namespace clarion::testing
