// Reductions, normalisations and pooling.

#include "core/shape.hpp"
#include "graph.hpp"

#include <cmath>

namespace clarion::testing {
namespace {

using enum Function;

GRAPH_TEST(Reduce, KnownValues) {
    const Value data = graph.given(Tensor({2, 3}, {1, 2, 3, -4, -5, -6}));
    graph.expect("sum", graph.add(Reduce{Reduction::sum, {0, 1}, false}, {data}), {-9});
    graph.expect("minimum", graph.add(Reduce{Reduction::min, {1}}, {data}), {1, -6});
    graph.expect("product", graph.add(Reduce{Reduction::product, {0}}, {data}), {-4, -10, -18});
}

GRAPH_TEST(Tiles, ReduceOverNegativeChannels) {
    graph.kernels = {"reduce_shared"};
    const Value image = graph.input({2, 17, 3, 8}, {-9, -1});
    graph.check("maximum", graph.add(Reduce{Reduction::max, {1}}, {image}));
    graph.check("mean", graph.add(Reduce{Reduction::mean, {-1, 1}, false}, {image}));
}

GRAPH_TEST(Reduce, OverMoreThanOneBatchOfLoads) {
    const Value rows = graph.apply(Function::relu, {graph.input({2, 3001, 24})});
    graph.check("mean", graph.add(Reduce{Reduction::mean, {1}}, {rows}));
}

GRAPH_TEST(Reduce, OverNothing) {
    const Value empty = graph.input({2, 0});
    graph.expect("sum", graph.add(Reduce{Reduction::sum, {1}}, {empty}), {0, 0});
    graph.expect("maximum", graph.add(Reduce{Reduction::max, {1}}, {empty}), {-INFINITY, -INFINITY});
    graph.check("no axes", graph.add(Reduce{Reduction::mean, {}}, {graph.input({2, 5})}));
}

GRAPH_TEST(Reduce, SumBeyondTheRangeOfF16) {
    graph.check("mean", graph.add(Reduce{Reduction::mean, {1}}, {graph.input({2, 65792}, {1, 3})}));
}

GRAPH_TEST(Rows, KnownValues) {
    const Value row = graph.given(Tensor({1, 3}, {1000, 1001, -INFINITY}));
    graph.expect("softmax", graph.add(Softmax{}, {row}), {0.2689414, 0.7310586, 0});
    const Value logits = graph.given(Tensor({2, 3}, {1000, 1001, 800, 5, 5, -INFINITY}));
    graph.expect("logarithms", graph.add(Softmax{.logarithmic = true}, {logits}),
                 {-1.3132617, -0.3132617, -201.3132617, -0.6931472, -0.6931472, -INFINITY});
    // The mean of the squares less the square of the mean would be rounding noise.
    const Value offset = graph.given(Tensor({1, 4}, {2045, 2047, 2047, 2045}));
    graph.expect("normalized", graph.add(Normalize{{1}, 3}, {offset}), {-0.5, 0.5, 0.5, -0.5});
}

GRAPH_TEST(Tiles, Rows) {
    graph.kernels = {"rows_shared"};
    const Value data = graph.input({3, 13, 20}, {-4, 4});
    graph.check("softmax", graph.add(Softmax{1}, {data}));
    graph.check("logarithms", graph.add(Softmax{.logarithmic = true}, {data}));
    const Value scaled = graph.apply(multiply, {graph.add(Normalize{{-1}}, {data}), graph.weights({20})});
    graph.check("layer norm", graph.apply(add, {scaled, graph.weights({20})}));
}

// On NVIDIA cards this is a chain whose branches share phases, and whose groups take several tiles of a
// stage.
GRAPH_TEST(Rows, NormalizedBranchesOfManyRows) {
    const auto normalized = [&](Value rows) {
        const Value scaled =
            graph.apply(Function::multiply, {graph.add(Normalize{{1}}, {rows}), graph.weights({200})});
        return graph.apply(Function::add, {scaled, graph.weights({200})});
    };
    const Value deep = normalized(normalized(normalized(graph.input({9001, 200}))));
    graph.check("sum", graph.apply(Function::add, {normalized(graph.input({9001, 200})), deep}));
}

GRAPH_TEST(Rows, InstanceNormOverManyValues) {
    graph.check("normalized", graph.add(Normalize{{2, 3}}, {graph.input({1, 2, 256, 257}, {20, 40})}));
}

// One pass over squares would lose the first channel's variance about zero, and the second's about its first
// pixel.
GRAPH_TEST(Rows, InstanceNormFarFromZeroAndAfterAClick) {
    constexpr std::size_t pixels = 95 * 97;
    std::vector<float> values(2 * pixels);
    for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
        values[pixel] = pixel % 3 == 0 ? 201 : 200;
        values[pixels + pixel] = pixel == 0 ? 30001 : pixel % 2;
    }
    const Value image = graph.given(Tensor({2, 1, 95, 97}, values));
    graph.check("normalized", graph.add(Normalize{{2, 3}}, {image}));
}

// On a GPU, these become statistics and pointwise nodes.
GRAPH_TEST(Large, GroupAndInstanceNorms) {
    graph.is_rewritten_for_gpus = true;
    const Dimension batch = Dimension::symbol("batch");
    const Value image = graph.convolve(graph.input({batch, 8, 93, 91}, {2, 3}), {12, 8, 1, 1});
    const Value rows = graph.add(Normalize{{2}}, {graph.add(Reshape{{batch, 3, 4 * 93 * 91}}, {image})});
    const Value scaled =
        graph.apply(Function::add,
                    {graph.apply(Function::multiply, {rows, graph.weights({3, 1})}), graph.weights({3, 1})});
    const Value grouped = graph.apply(Function::swish, {graph.add(Reshape{{batch, 12, 93, 91}}, {scaled})});
    graph.check("grouped", grouped);
    graph.check("instances", graph.add(Normalize{{2, 3}}, {grouped}));
    graph.runs = {{{"batch", 2}}, {{"batch", 1}}};
}

/// As exporters write it, with a scale and a shift for each group and then for each channel.
Value group_norm(Graph& graph, Value image, const Shape& shape, std::int64_t groups) {
    const auto scale_and_shift = [&](Value data, const Dimension& count, std::size_t rank) {
        Shape operand(rank - 1, 1);
        operand[0] = count;
        return graph.apply(Function::add, {graph.apply(Function::multiply, {data, graph.weights(operand)}),
                                           graph.weights(operand)});
    };
    const Dimension row = floor_divide(element_count({shape.begin() + 1, shape.end()}), groups);
    const Value rows = graph.add(Normalize{{2}}, {graph.add(Reshape{{shape[0], groups, row}}, {image})});
    const Value result = scale_and_shift(graph.add(Reshape{shape}, {scale_and_shift(rows, groups, 3)}),
                                         shape[1], shape.size());
    return graph.apply(Function::multiply, {result, graph.apply(Function::sigmoid, {result})});
}

GRAPH_TEST(Rows, ShortGroupsThatInterleave) {
    graph.is_rewritten_for_gpus = true;
    const Dimension batch = Dimension::symbol("batch");
    const Value image = graph.convolve(graph.input({batch, 8, 9, 7}, {2, 3}), {12, 8, 1, 1});
    for (const std::int64_t groups : {1, 3, 12})
        graph.check(std::to_string(groups), group_norm(graph, image, {batch, 12, 9, 7}, groups));
    graph.check("across", graph.add(Softmax{1}, {graph.input({batch, 300, 5})}));
    graph.runs = {{{"batch", 3}}, {{"batch", 1}}};
}

GRAPH_TEST(Rows, NormsOfALongSignal) {
    const Shape shape{2, 6, 8209};
    const Value signal = graph.convolve(graph.input({2, 2, 8211}, {2, 3}), {6, 2, 3});
    graph.check("groups", group_norm(graph, signal, shape, 2));
    graph.check("channels", graph.add(Normalize{{2}}, {signal}));
}

// A GPU gives each of these rows a large work-group.
GRAPH_TEST(Rows, AFewLongRows) {
    const Shape shape{1, 40, 33, 31};
    graph.check(
        "groups",
        group_norm(graph, graph.convolve(graph.input({1, 8, 33, 31}, {2, 3}), {40, 8, 1, 1}), shape, 4));
    graph.check("softmax", graph.add(Softmax{1}, {graph.input({3, 50257}, {-4, 4})}));
}

GRAPH_TEST(Rows, NormsOfWideGroups) {
    const Shape shape{2, 132, 23, 22};
    const Value image = graph.convolve(graph.input({2, 2, 23, 22}, {2, 3}), {132, 2, 1, 1});
    for (const std::int64_t groups : {1, 2})
        graph.check(std::to_string(groups), group_norm(graph, image, shape, groups));
}

GRAPH_TEST(Rows, SymbolicLength) {
    const Value data = graph.input({3, Dimension::symbol("length")}, {-4, 4});
    graph.check("softmax", graph.add(Softmax{}, {data}));
    graph.runs = {{{"length", 1027}}, {{"length", 1}}, {{"length", 0}}, {{"length", 64}}};
}

GRAPH_TEST(Pooling, CeilModeWithTheLastWindowInThePadding) {
    const Value line = graph.given(Tensor({1, 1, 5}, {-1, -2, -3, -4, -5}));
    const Window padded{.strides = {2}, .pads_begin = {1}, .pads_end = {1}};
    graph.expect("dropped", graph.add(Pooling{PoolingMode::max, {2}, padded, true}, {line}), {-1, -2, -4});
    const Window overhanging{.strides = {2}, .pads_begin = {1}};
    graph.expect("kept",
                 graph.add(Pooling{PoolingMode::average_with_padding, {3}, overhanging, true}, {line}),
                 {-1, -3, -4.5});
}

GRAPH_TEST(Tiles, Pooling) {
    const Value image = graph.convolve(graph.input({2, 3, 9, 8}), {16, 3, 1, 1});
    graph.check("maximum", graph.add(Pooling{PoolingMode::max, {3, 3}, square_window(1, 2)}, {image}));
    graph.check("average", graph.add(Pooling{PoolingMode::average, {2, 3}, square_window(1, 1, 2)}, {image}));
}

GRAPH_TEST(Pooling, ThreeAxes) {
    const Pooling pooling{PoolingMode::average, {2, 3, 2}, {.strides = {2, 1, 3}}, true};
    graph.check("average", graph.add(pooling, {graph.input({2, 3, 5, 4, 7})}));
}

}  // namespace
}  // namespace clarion::testing
