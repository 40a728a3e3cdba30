// Matrix products and attention.

#include "graph.hpp"

#include <limits>
#include <tuple>

namespace clarion::testing {
namespace {

using enum Function;

GRAPH_TEST(MatMul, KnownValues) {
    const Value left = graph.given(Tensor({2, 3}, {1, 2, 3, 4, 5, 6}));
    const Value weights = graph.constant(Tensor({2, 3}, {1, 0, -1, 2, 1, 0}));
    const Value bias = graph.constant(Tensor({2}, {10, 20}));
    graph.expect("layer", graph.add(FullyConnected{}, {left, weights, bias}), {8, 24, 8, 33});
}

GRAPH_TEST(Tiles, MatMul) {
    graph.kernels = {"contraction_tiled"};
    graph.check("broadcast", graph.add(MatMul{}, {graph.input({1, 13, 67}), graph.input({3, 67, 35})}));
}

GRAPH_TEST(MatMul, Vectors) {
    const Value vector = graph.input({67});
    graph.check("left", graph.add(MatMul{}, {vector, graph.input({2, 67, 13})}));
    graph.check("right", graph.add(MatMul{}, {graph.input({2, 13, 67}), vector}));
    graph.check("both", graph.add(MatMul{}, {vector, vector}));
}

GRAPH_TEST(MatMul, TransposedOperands) {
    const Value left = graph.add(Permute{{1, 2, 0}}, {graph.input({24, 2, 127})});
    const Value right = graph.add(Permute{{0, 2, 1}}, {graph.input({2, 17, 24})});
    graph.check("product", graph.add(Permute{{2, 0, 1}}, {graph.add(MatMul{}, {left, right})}));
}

GRAPH_TEST(MatMul, SymbolicDepthAndBroadcast) {
    const Dimension depth = Dimension::symbol("depth");
    graph.check("product", graph.add(MatMul{}, {graph.input({Dimension::symbol("batch"), 5, depth}),
                                                graph.input({3, depth, 9})}));
    graph.runs = {{{"batch", 1}, {"depth", 67}}, {{"batch", 3}, {"depth", 8}}, {{"batch", 3}, {"depth", 0}}};
}

GRAPH_TEST(TensorCores, FeedForward) {
    graph.suits_tensor_cores = true;
    const Value tokens = graph.input({2, 77, 72});
    const Value wide = graph.add(FullyConnected{}, {tokens, graph.weights({264, 72}), graph.weights({264})});
    const Value narrow = graph.add(MatMul{}, {graph.apply(gelu, {wide}), graph.weights({264, 72})});
    graph.check("block", graph.apply(add, {narrow, tokens}));
}

GRAPH_TEST(TensorCores, BatchedProduct) {
    graph.suits_tensor_cores = true;
    graph.check("product", graph.add(MatMul{}, {graph.input({3, 127, 136}), graph.input({3, 136, 67})}));
}

GRAPH_TEST(TensorCores, RowsOfAnOddLength) {
    graph.suits_tensor_cores = true;
    const Value logits = graph.add(
        FullyConnected{}, {graph.input({2, 70, 520}), graph.weights({139, 520}), graph.weights({139})});
    graph.check("sum", graph.apply(add, {logits, graph.input({70, 139})}));
}

// The weights are taken in two panels, of which the second is narrower.
GRAPH_TEST(Large, AnOddVocabulary) {
    graph.suits_tensor_cores = true;
    graph.check("logits", graph.add(FullyConnected{}, {graph.input({130, 1024}), graph.weights({8453, 1024}),
                                                       graph.weights({8453})}));
}

GRAPH_TEST(Large, DeepProductsOfFewAndManyRows) {
    graph.suits_tensor_cores = true;
    const Value weights = graph.weights({136, 2056});
    for (const std::int64_t rows : {5, 2100})
        graph.check(std::to_string(rows), graph.add(FullyConnected{}, {graph.input({rows, 2056}), weights}));
}

GRAPH_TEST(MatMul, ProjectionsWithAndWithoutBiases) {
    graph.is_rewritten_for_gpus = true;
    const Value windows = graph.add(Permute{{0, 2, 1, 3}}, {graph.input({5, 8, 8, 60})});
    const Value data = graph.add(Reshape{{5, 64, 60}}, {graph.add(Reshape{{320, 60}}, {windows})});
    for (const std::int64_t width : {60, 124, 40}) {
        const Value product = graph.add(MatMul{}, {data, graph.weights({60, width})});
        const Value result = width == 124 ? graph.apply(add, {product, graph.weights({width})}) : product;
        graph.check(std::to_string(width), graph.add(Permute{{0, 2, 1}}, {result}));
    }
}

GRAPH_TEST(MatMul, AfterALayerNorm) {
    const Value normalised = graph.add(Normalize{{2}}, {graph.input({2, 13, 24}, {1, 3})});
    const Value shifted =
        graph.apply(add, {graph.apply(multiply, {graph.weights({24}), normalised}), graph.weights({24})});
    graph.check("biased",
                graph.add(FullyConnected{}, {shifted, graph.weights({16, 24}), graph.weights({16})}));
    graph.check("bare", graph.add(MatMul{}, {shifted, graph.weights({24, 7})}));
}

GRAPH_TEST(MatMul, OfWhichOnlyTheLastRowIsKept) {
    const Dimension length = Dimension::symbol("length");
    const auto layer = [&](Value rows) { return graph.add(MatMul{}, {rows, graph.weights({16, 16})}); };
    const Value first = graph.apply(add, {layer(graph.input({2, length, 16})), graph.input({length, 1})});
    const Value second =
        graph.apply(multiply, {layer(graph.add(Normalize{{2}}, {first})), graph.input({2, 1, 16})});
    graph.check("last", graph.add(Slice{1, length - 1, 1}, {graph.apply(add, {first, second})}));
    // Statistics over the rows need them all.
    const Value across = graph.add(Normalize{{1}}, {layer(graph.input({2, 5, 16}))});
    graph.check("across", graph.add(Slice{1, 4, 2, -2}, {layer(across)}));
    graph.runs = {{{"length", 13}}, {{"length", 1}}};
}

GRAPH_TEST(MatMul, AFewRowsOfAnOddDepth) {
    graph.is_rewritten_for_gpus = true;
    graph.check("result", graph.add(MatMul{}, {graph.input({3, 13}), graph.weights({13, 40})}));
}

GRAPH_TEST(Attention, KnownValues) {
    const Value query = graph.given(Tensor({1, 2}, {2, 0}));
    const Value key = graph.given(Tensor({2, 2}, {1, 5, 0, 5}));
    const Value value = graph.given(Tensor({2, 2}, {1, 0, 0, 2}));
    graph.expect("mixed", graph.add(Attention{0.5F}, {query, key, value}), {0.7310586, 0.5378828});
}

/// Masks every third key with `excluded`, beginning with the first.
Value attend_with_mask(Graph& graph, std::int64_t positions, std::int64_t depth, float excluded) {
    std::vector<float> mask(positions);
    for (std::size_t key = 0; key < mask.size(); key += 3) mask[key] = excluded;
    const auto heads = [&] {
        return graph.add(Permute{{0, 2, 1, 3}}, {graph.input({2, positions, 3, depth})});
    };
    return graph.add(Attention{0.4F},
                     {heads(), heads(), heads(), graph.given(Tensor({1, 1, 1, positions}, mask))});
}

GRAPH_TEST(Tiles, AttentionWithTheLowestFloat) {
    graph.check("masked", attend_with_mask(graph, 7, 5, std::numeric_limits<float>::lowest()));
}

GRAPH_TEST(Tiles, AttentionInBlocksOfKeys) {
    graph.kernels = {"attention_tiled rows=32"};
    graph.check("masked", graph.add(Attention{0.4F}, {graph.input({1, 35, 8}), graph.input({1, 37, 8}),
                                                      graph.input({1, 37, 36}), graph.input({35, 37})}));
}

GRAPH_TEST(TensorCores, AttentionWithAMaskOfMinusInfinity) {
    graph.suits_tensor_cores = true;
    graph.check("long", attend_with_mask(graph, 197, 64, -std::numeric_limits<float>::infinity()));
    graph.check("wide", attend_with_mask(graph, 70, 96, -std::numeric_limits<float>::infinity()));
    // The one key is masked, which gives zeros.
    graph.expect("blind", attend_with_mask(graph, 1, 16, -std::numeric_limits<float>::infinity()),
                 std::vector<double>(96));
}

/// [queries, keys], with `excluded` where a query does not see a key.
Tensor mask_where(std::int64_t queries, std::int64_t keys, float excluded, const auto& sees) {
    std::vector<float> mask;
    for (std::int64_t query = 0; query < queries; ++query)
        for (std::int64_t key = 0; key < keys; ++key) mask.push_back(sees(query, key) ? 0 : excluded);
    return Tensor({queries, keys}, mask);
}

GRAPH_TEST(Large, AttentionSkipsHiddenKeys) {
    graph.suits_tensor_cores = true;
    graph.half_kernels = graph.forced_throughout = {"mask_map"};
    const auto attend = [&](std::int64_t queries, std::int64_t keys, std::int64_t depth, Value mask) {
        const auto rows = [&](std::int64_t count) { return graph.input({2, count, depth}); };
        return graph.add(Attention{0.3F}, {rows(queries), rows(keys), rows(keys), mask});
    };
    constexpr float minus_infinity = -std::numeric_limits<float>::infinity();
    const Value causal = graph.constant(mask_where(320, 320, minus_infinity, std::greater_equal()));
    const Value residual = graph.input({2, 320, 16});
    graph.check("causal", graph.apply(add, {attend(320, 320, 16, causal), residual}));
    graph.check("wide", attend(320, 320, 72, causal));

    // A window beside the first keys leaves a gap. One row sees nothing, and so weighs all keys alike.
    const auto in_window = [](auto query, auto key) { return query != 3 && (key < 4 || key > 230 + query); };
    const Value window = graph.given(mask_where(200, 451, std::numeric_limits<float>::lowest(), in_window));
    graph.check("window", attend(200, 451, 80, window));

    // A bit stands for two steps here.
    const auto is_real = [](auto item, auto key) { return item == 0 ? key < 700 : key > 1900; };
    const Value padding =
        graph.add(Reshape{{2, 1, 2130}}, {graph.given(mask_where(2, 2130, -65504, is_real))});
    graph.check("padded", attend(70, 2130, 8, graph.add(Broadcast{{2, 70, 2130}}, {padding})));
}

GRAPH_TEST(Large, AttentionOfAnyLengthSkipsHiddenKeys) {
    graph.half_kernels = graph.forced_throughout = {"mask_map"};
    graph.runs = {{{"tokens", 300}}, {{"tokens", 5}}, {{"tokens", 256}}};
    const Dimension tokens = Dimension::symbol("tokens");
    const Value places = graph.add(Range{0, tokens});
    const Value sees = graph.apply(less_equal, {places, graph.add(Reshape{{tokens, 1}}, {places})});
    const Value mask = graph.apply(select, {sees, graph.scalar(0), graph.scalar(-1e9F)});
    const auto rows = [&] { return graph.input({2, tokens, 24}); };
    graph.check("causal", graph.add(Attention{0.3F}, {rows(), rows(), rows(), mask}));
}

GRAPH_TEST(Large, AttentionHeads) {
    graph.suits_tensor_cores = true;
    for (const auto& [keys, depth] :
         {std::pair(1, 64), std::pair(64, 80), std::pair(197, 128), std::pair(64, 16)}) {
        const auto rows = [&, width = depth](std::int64_t count) {
            return graph.input({2, 2, count, width});
        };
        graph.check(std::to_string(depth), graph.add(Attention{0.3F}, {rows(70), rows(keys), rows(keys)}));
    }
}

GRAPH_TEST(Large, HeadsThatEndWithinABlock) {
    graph.suits_tensor_cores = true;
    for (const std::int64_t width : {8, 24, 40, 72, 88, 120}) {
        const auto rows = [&](std::int64_t count) { return graph.input({2, count, width}); };
        graph.check(std::to_string(width), graph.add(Attention{0.3F}, {rows(70), rows(128), rows(128)}));
    }
}

GRAPH_TEST(Large, WideAttentionHeads) {
    for (const std::int64_t depth : {160, 512}) {
        const auto rows = [&] { return graph.input({2, 70, depth}); };
        graph.check(std::to_string(depth),
                    graph.add(Attention{0.1F}, {rows(), rows(), rows(), graph.input({70})}));
    }
}

// More tiles than a GPU has compute units, so that groups that stay take several.
GRAPH_TEST(Large, AttentionOfManyHeads) {
    graph.suits_tensor_cores = true;
    for (const auto& [queries, keys, depth, columns] :
         {std::tuple(190, 140, 128, 24), std::tuple(100, 200, 40, 72), std::tuple(270, 192, 40, 40),
          std::tuple(70, 128, 16, 64)}) {
        // The heads of a group share their keys and values.
        const auto shared = [&, count = keys](std::int64_t width) {
            return graph.add(Broadcast{{50, 3, count, width}}, {graph.input({50, 1, count, width})});
        };
        graph.check(std::to_string(keys), graph.add(Attention{0.3F}, {graph.input({50, 3, queries, depth}),
                                                                      shared(depth), shared(columns)}));
    }
}

GRAPH_TEST(Large, ProductsOfManyTiles) {
    graph.suits_tensor_cores = true;
    for (const auto& [rows, depth, columns] :
         {std::tuple(5000, 64, 1024), std::tuple(300, 8, 96), std::tuple(700, 256, 160)}) {
        const Value product =
            graph.add(FullyConnected{}, {graph.input({rows, depth}), graph.weights({columns, depth}),
                                         graph.weights({columns})});
        graph.check(std::to_string(depth), graph.apply(relu, {product}));
    }
}

GRAPH_TEST(Attention, WithQueriesScaledBeforeTheHeadsAreSplit) {
    const auto heads = [&](Value rows, const Integers& order) {
        return graph.add(Permute{order}, {graph.add(Reshape{{13, 2, 8}}, {rows})});
    };
    const Value queries = graph.apply(multiply, {graph.input({13, 16}), graph.scalar(3)});
    const Value scores =
        graph.add(MatMul{}, {heads(queries, {1, 0, 2}), heads(graph.input({13, 16}), {1, 2, 0})});
    graph.check("mixed", graph.add(MatMul{}, {graph.add(Softmax{}, {scores}), graph.input({2, 13, 8})}));
}

GRAPH_TEST(Attention, WithBiasesThatHaveTheHeadsInnermost) {
    const auto heads = [&] { return graph.input({2, 3, 20, 16}); };
    for (const auto& [name, table] :
         {std::pair("constant", graph.weights({20, 20, 3})), std::pair("given", graph.input({20, 20, 3}))}) {
        const Value biases = graph.add(Permute{{2, 0, 1}}, {table});
        graph.check(name, graph.add(Attention{0.25F}, {heads(), heads(), heads(), biases}));
    }
}

GRAPH_TEST(Attention, WithHeadsMergedForTheProducts) {
    graph.is_rewritten_for_gpus = true;
    const Shape merged{6, 10, 16};
    const Value keys = graph.add(Permute{{0, 2, 1}}, {graph.input(merged)});
    const Value scores = graph.apply(
        Function::add, {graph.add(MatMul{}, {graph.input(merged), keys}), graph.input({6, 10, 10})});
    const Value masked = graph.apply(
        Function::add, {graph.add(Reshape{{2, 3, 10, 10}}, {scores}), graph.input({2, 1, 1, 10})});
    const Value weights = graph.add(Reshape{{6, 10, 10}}, {graph.add(Softmax{}, {masked})});
    graph.check("result", graph.add(MatMul{}, {weights, graph.input(merged)}));
    graph.kernels = {"attention_plain"};
}

GRAPH_TEST(Attention, AsExportersSpellIt) {
    const Dimension length = Dimension::symbol("length");
    const auto heads = [&](const Integers& order) {
        return graph.add(Permute{order}, {graph.input({2, length, 2, 32})});
    };
    const Value scores = graph.add(MatMul{}, {heads({0, 2, 1, 3}), heads({0, 2, 3, 1})});
    const Value masked =
        graph.apply(add, {graph.apply(divide, {scores, graph.scalar(4)}), graph.input({2, 1, 1, length})});
    graph.check("mixed", graph.add(MatMul{}, {graph.add(Softmax{}, {masked}), heads({0, 2, 1, 3})}));
    graph.runs = {{{"length", 13}}, {{"length", 130}}, {{"length", 1}}};
}

GRAPH_TEST(Repeats, OfMatricesForItemsAndForHeads) {
    graph.runs = {{{"batch", 3}}, {{"batch", 1}}};
    const Dimension batch = Dimension::symbol("batch");
    const Value positions =
        graph.add(Reshape{{batch * 4, 24, 16}},
                  {graph.add(Broadcast{{batch, 4, 24, 16}}, {graph.weights({4, 24, 16})})});
    const Value scores =
        graph.add(MatMul{}, {graph.input({batch * 4, 9, 16}), graph.add(Permute{{0, 2, 1}}, {positions})});
    const Value shared = graph.add(Broadcast{{batch, 2, 2, 24, 8}}, {graph.input({batch, 2, 1, 24, 8})});
    graph.check("weighed", graph.add(MatMul{}, {scores, graph.add(Reshape{{batch * 4, 24, 8}}, {shared})}));
}

/// The two halves of a layer's columns, the later one first.
std::array<Value, 2> halves_of(Graph& graph, Value rows, std::int64_t depth, std::int64_t columns) {
    const Value whole = graph.add(FullyConnected{},
                                  {rows, graph.weights({2 * columns, depth}), graph.weights({2 * columns})});
    return {graph.add(Slice{-1, columns, columns}, {whole}), graph.add(Slice{-1, 0, columns}, {whole})};
}

GRAPH_TEST(Gates, CombineTheHalvesOfAMatmul) {
    graph.suits_tensor_cores = graph.is_rewritten_for_gpus = true;
    const auto [gate, value] = halves_of(graph, graph.input({2, 75, 72}), 72, 80);
    const Value gated = graph.apply(Function::multiply, {graph.apply(Function::gelu, {gate}), value});
    const auto [first, second] = halves_of(graph, gated, 80, 13);
    const Value scaled = graph.apply(Function::multiply, {second, graph.input({75, 13})});
    graph.check("odd", graph.apply(Function::subtract, {first, scaled}));
}

GRAPH_TEST(Gates, OfAFewRows) {
    graph.is_rewritten_for_gpus = true;
    const auto [gate, value] = halves_of(graph, graph.add(RmsNormalize{}, {graph.input({2, 64})}), 64, 48);
    const Value gated = graph.apply(Function::multiply, {graph.apply(Function::sigmoid, {gate}), value});
    const auto [first, second] = halves_of(graph, gated, 48, 7);
    graph.check("larger", graph.apply(Function::maximum, {first, second}));
}

}  // namespace
}  // namespace clarion::testing
