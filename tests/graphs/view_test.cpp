// Primitives that move elements, as views where they can be and as copies elsewhere.

#include "graph.hpp"

#include <limits>

namespace clarion::testing {
namespace {

using enum Function;

GRAPH_TEST(Views, KnownValues) {
    const Value data = graph.given(Tensor({2, 3}, {1, 2, 3, 4, 5, 6}));
    const Value flat = graph.add(Reshape{{-1}}, {graph.add(Permute{{1, 0}}, {data})});
    const Value repeated = graph.add(Broadcast{{2, 1}}, {graph.add(Slice{0, 5, 3, -2}, {flat})});
    graph.expect("joined", graph.add(Concat{1}, {repeated, data}), {6, 5, 4, 1, 2, 3, 6, 5, 4, 4, 5, 6});
}

GRAPH_TEST(Views, PointwiseAfterBroadcasts) {
    const Dimension length = Dimension::symbol("length");
    const Value row = graph.add(Broadcast{{3, length, length}}, {graph.input({length})});
    const Value positions = graph.add(Reshape{{length, 1}}, {graph.add(Range{0, length})});
    const Value scaled = graph.apply(multiply, {graph.apply(exp, {row}), graph.input({3, 1, 1})});
    for (const float bound : {0.0F, 2.0F}) {
        const Value seen = graph.apply(
            greater_equal,
            {positions, graph.constant(Tensor(Shape{}, std::vector{bound}).convert(ElementType::i64))});
        graph.check(std::to_string(bound), graph.apply(select, {seen, scaled, graph.scalar(-1)}));
    }
    graph.runs = {{{"length", 5}}, {{"length", 1}}};
}

GRAPH_TEST(Views, UnevenSplitThenReshape) {
    const Value image = graph.convolve(graph.input({2, 3, 2, 2}), {49, 3, 1, 1});
    graph.check("first", graph.add(Reshape{{2, 6, 16}}, {graph.add(Slice{1, 0, 24}, {image})}));
    const Value second = graph.add(Reshape{{2, 5, 5, 4}}, {graph.add(Slice{1, 24, 25}, {image})});
    graph.check("second", graph.add(Softmax{2}, {second}));
}

GRAPH_TEST(Views, OneTensorFeedsAConcatAndAPaddedConvolution) {
    const Value first = graph.convolve(graph.input({2, 3, 5, 6}), {8, 3, 1, 1});
    const Value second = graph.convolve(first, {5, 8, 3, 3}, {square_window(1)});
    graph.check("joined", graph.add(Concat{1}, {second, first, first}));
    graph.check("stacked", graph.add(Concat{2}, {first, graph.input({2, 8, 1, 6})}));
}

GRAPH_TEST(Views, ResampleThatChangesNothingFeedsAResidual) {
    const Value image = graph.apply(tanh, {graph.input({1, 4, 5, 6})});
    const Value same = graph.add(Resample{{1, 4, 5, 6}}, {image});
    graph.check("sum", graph.apply(add, {graph.convolve(image, {4, 4, 1, 1}), same}));
}

GRAPH_TEST(Views, OutputsThatAreInputsConstantsOrEachOther) {
    const Value data = graph.input({2, 3});
    const Value negated = graph.apply(negate, {data});
    graph.input({4});  // Unused.
    graph.check("input", data);
    graph.check("constant", graph.weights({2, 3}));
    graph.check("once", negated);
    graph.check("twice", negated);
    graph.check("reshaped", graph.add(Reshape{{6}}, {negated}));
}

GRAPH_TEST(Views, ChosenOrderInMemory) {
    const Value moved = graph.add(Reorder{ElementType::f32, {2, 0, 3, 1}}, {graph.input({2, 4, 3, 5})});
    graph.check("convolved", graph.convolve(moved, {6, 4, 2, 2}));
    graph.check("moved", moved);
}

GRAPH_TEST(Views, SymbolicSlicesAndConcat) {
    const Dimension length = Dimension::symbol("length");
    const Value data = graph.apply(tanh, {graph.input({2, length, 4})});
    const Value positions = graph.add(Reorder{}, {graph.add(Range{length, length, -1})});
    const Value tail = graph.add(Slice{1, floor_divide(length, 2), length - floor_divide(length, 2)}, {data});
    const Value scaled = graph.apply(multiply, {data, graph.add(Reshape{{length, 1}}, {positions})});
    graph.check("joined", graph.add(Concat{1}, {tail, scaled}));
    graph.runs = {{{"length", 5}}, {{"length", 0}}, {{"length", 12}}};
}

GRAPH_TEST(Views, EmptyTensors) {
    const Value empty = graph.input({0, 4, 3, 3});
    const Value convolved = graph.convolve(empty, {4, 4, 1, 1});
    graph.check("convolved", convolved);
    graph.check("joined", graph.add(Concat{}, {convolved, graph.input({2, 4, 3, 3})}));
}

GRAPH_TEST(Tiles, GatherWithNegativeAndWildIndices) {
    using Limits = std::numeric_limits<std::int64_t>;
    const Value table = graph.given(Tensor({3, 2}, {1, 2, 3, 4, 5, 6}));
    const Value indices =
        graph.given(Tensor::of_integers({6}, {-1, 3, -4, Limits::min(), (1LL << 32) + 1, 1}));
    graph.expect("rows", graph.add(Gather{0}, {table, indices}), {5, 6, 0, 0, 0, 0, 0, 0, 0, 0, 3, 4});
}

GRAPH_TEST(Indexing, Embedding) {
    const Value words = graph.input({2, 7}, {-50, 50}, ElementType::i32);
    graph.check("embedded", graph.apply(add, {graph.add(Gather{0}, {graph.weights({50, 32}), words}),
                                              graph.weights({7, 32})}));
}

GRAPH_TEST(Indexing, LookupsThatRepeat) {
    const Value table = graph.constant(Tensor({2, 3}, {1, 2, 3, 4, 5, 6}));
    const Value zeros = graph.constant(Tensor::of_integers({4}, {0, 0, 0, 0}));
    const Value types = graph.add(Gather{0}, {zeros, graph.given(Tensor::of_integers({2, 1}, {3, 9}))});
    graph.expect("of zeros", graph.add(Gather{0}, {table, types}), {1, 2, 3, 1, 2, 3});
    const Value places = graph.add(Broadcast{{2, 2}}, {graph.constant(Tensor::of_integers({2}, {-1, 5}))});
    graph.expect("columns", graph.add(Gather{1}, {table, places}), {3, 0, 3, 0, 6, 0, 6, 0});
}

GRAPH_TEST(Tiles, PadAndResample) {
    const Value line = graph.given(Tensor({1, 1, 3}, {0, 4, 12}));
    graph.expect("padded", graph.add(Pad{{0, 0, 2}, {0, 0, 1}, -1}, {line}), {-1, -1, 0, 4, 12, -1});
    const Resample linear{{1, 1, 6}, Interpolation::linear, CoordinateMode::half_pixel};
    graph.expect("linear", graph.add(linear, {line}), {0, 1, 3, 6, 10, 12});
    graph.expect("nearest", graph.add(Resample{{1, 1, 5}}, {line}), {0, 0, 4, 4, 12});
}

GRAPH_TEST(Indexing, RowsOfHalfVectors) {
    graph.is_rewritten_for_gpus = true;
    const Value rows = graph.input({4, 6, 12});
    graph.check("behind", graph.add(Pad{{0, 0, 0}, {0, 0, 4}, 3}, {rows}));
    graph.check("around", graph.add(Pad{{0, 1, 4}, {0, 0, 8}, 3}, {rows}));
    graph.check("askew", graph.add(Pad{{0, 0, 1}, {0, 0, 3}, 3}, {rows}));
    const Value swapped = graph.add(Permute{{1, 0, 2}}, {rows});
    graph.check("swapped", graph.add(Softmax{}, {graph.add(Reshape{{6, 48}}, {swapped})}));
}

GRAPH_TEST(Indexing, ResampleBetweenConvolutions) {
    const Value image = graph.convolve(graph.input({2, 3, 4, 5}), {16, 3, 1, 1});
    const Value enlarged =
        graph.add(Resample{{2, 16, 7, 11}, Interpolation::linear, CoordinateMode::align_corners}, {image});
    graph.check("result",
                graph.convolve(graph.add(Pad{{0, 0, 1, 2}, {0, 0, 0, 1}}, {enlarged}), {3, 16, 2, 2}));
}

/// Copies, a pad and a norm whose inputs lie transposed, with lines of an odd and an even number of vectors.
void transpose_with(Graph& graph, const Dimension& batch) {
    graph.is_rewritten_for_gpus = true;
    for (const std::int64_t line : {24, 48}) {
        const Value turned = graph.add(Permute{{0, 2, 1}}, {graph.input({batch, line, 37})});
        const Value normalized = graph.add(Normalize{{2}}, {turned});
        const std::string name = std::to_string(line);
        graph.check("copied " + name, graph.apply(Function::add, {graph.input({batch, 37, line}), turned}));
        graph.check("padded " + name, graph.add(Pad{{0, 0, 3}, {0, 1, 5}, 2}, {turned}));
        graph.check("product " + name, graph.add(MatMul{}, {normalized, graph.weights({line, 8})}));
    }
}

GRAPH_TEST(Views, TransposedCopies) {
    transpose_with(graph, Dimension::symbol("batch"));
    graph.runs = {{{"batch", 5}}, {{"batch", 0}}, {{"batch", 32}}};
}

GRAPH_TEST(Large, TransposedCopies) { transpose_with(graph, 1301); }

}  // namespace
}  // namespace clarion::testing
