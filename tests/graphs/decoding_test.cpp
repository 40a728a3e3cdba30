#include "graph.hpp"

#include <cmath>

namespace clarion::testing {
namespace {

using enum Function;
using enum ElementType;

/// The right operand of a matmul.
Value packed(Graph& graph, std::int64_t depth, std::int64_t columns, const Dequantize& packing,
             bool has_zeros = false) {
    const Shape blocks{columns, depth / packing.block};
    const auto levels = static_cast<float>(1 << packing.bits);
    const float scale = 1 / (levels * std::sqrt(static_cast<float>(depth)));
    std::vector inputs{
        graph.constant(random_tensor({u8, {columns, depth * packing.bits / 8}}, {0, 256}, columns)),
        graph.constant(random_tensor({f32, blocks}, {scale, 4 * scale}, depth))};
    if (has_zeros) inputs.push_back(graph.constant(random_tensor({u8, blocks}, {0, levels}, 1)));
    return graph.add(Permute{{1, 0}}, {graph.add(packing, inputs)});
}

Value normalized(Graph& graph, const Shape& shape) {
    return graph.apply(
        multiply, {graph.add(RmsNormalize{}, {graph.input(shape, {-9, 9})}), graph.weights({shape.back()})});
}

Value integers(Graph& graph, const Shape& shape, const Integers& values) {
    return graph.given(Tensor::of_integers(shape, values).convert(i32));
}

struct Heads {
    std::int64_t queries, keys, width, pairs;
};

/// Each sequence has `pages` pages of 64, which lie mixed with the others'.
Value attend(Graph& graph, const PagedAttention& attention, const Heads& heads, const Dimension& tokens,
             const Integers& lengths, std::int64_t pages) {
    const std::int64_t sequences = std::ssize(lengths);
    Integers table;
    for (std::int64_t entry = 0; entry < sequences * pages; ++entry)
        table.push_back((pages - 1 - entry % pages) * sequences + entry / pages);
    const Shape keys{sequences, tokens, heads.keys, heads.width};
    std::vector inputs{graph.input({sequences, tokens, heads.queries, heads.width}),
                       graph.input(keys),
                       graph.input(keys),
                       graph.input({sequences * pages, heads.keys, 2, 64, heads.width}, {}, f16),
                       integers(graph, {sequences}, lengths),
                       integers(graph, {sequences, pages}, table)};
    for (std::size_t seed = 0; heads.pairs > 0 && seed < 2; ++seed)
        inputs.push_back(graph.constant(random_tensor({f32, {pages * 64, heads.pairs}}, {}, seed)));
    return graph.add(attention, inputs);
}

GRAPH_TEST(Decoding, KnownLevelsAndNorms) {
    const Value levels = graph.constant(
        Tensor::of_integers({1, 8}, {0x10, 0x32, 0x54, 0x76, 0x98, 0xba, 0xdc, 0xfe}).convert(u8));
    graph.expect("weights",
                 graph.add(Dequantize{4, 16}, {levels, graph.given(Tensor({1, 1}, std::vector{2.0F}))}),
                 {-16, -14, -12, -10, -8, -6, -4, -2, 0, 2, 4, 6, 8, 10, 12, 14});
    const Value x = graph.given(Tensor({1, 4}, std::vector{2.0F, -4.0F, 0.0F, 4.0F}));
    const Value mean = graph.add(Reduce{Reduction::mean, {-1}}, {graph.apply(power, {x, graph.scalar(2)})});
    const Value root = graph.apply(sqrt, {graph.apply(add, {mean, graph.scalar(7)})});
    graph.expect("spelt", graph.apply(multiply, {x, graph.apply(reciprocal, {root})}), {0.5, -1, 0, 1});
}

GRAPH_TEST(Tiles, MatrixTimesVector) {
    graph.kernels = {"matvec_portable", "matvec_portable lanes=8 columns=2"};
    graph.check("normalized",
                graph.add(MatMul{}, {normalized(graph, {1, 1, 96}), packed(graph, 96, 37, {4, 32}, true)}));
    graph.check("dense", graph.add(MatMul{}, {graph.input({3, 48}), graph.weights({48, 9})}));
}

GRAPH_TEST(Decoding, EachPacking) {
    const Value gated = graph.apply(multiply, {graph.input({2, 640}), graph.input({2, 640})});
    const Value product = graph.add(MatMul{}, {gated, packed(graph, 640, 50, {8, 128}, true)});
    graph.check("gated", graph.apply(add, {product, graph.input({2, 50})}));
    graph.check("aligned",
                graph.add(MatMul{}, {graph.input({1, 1024}), packed(graph, 1024, 16, {4, 64}, true)}));
    graph.check("narrow", graph.add(MatMul{}, {normalized(graph, {7, 48}), packed(graph, 48, 21, {2, 16})}));
    graph.check("many", graph.add(MatMul{}, {graph.input({19, 64}), packed(graph, 64, 24, {4, 64})}));
}

GRAPH_TEST(Large, MatrixTimesVectorInPassesAndSlabs) {
    for (const std::int64_t rows : {1, 5}) {
        const std::string suffix = std::to_string(rows);
        graph.check("wide" + suffix, graph.add(MatMul{}, {normalized(graph, {rows, 160}),
                                                          packed(graph, 160, 40003, {4, 32})}));
        graph.check("deep" + suffix, graph.add(MatMul{}, {normalized(graph, {rows, 18976}),
                                                          packed(graph, 18976, 19, {4, 32}, true)}));
        graph.check("dense" + suffix,
                    graph.add(MatMul{}, {normalized(graph, {rows, 592}), graph.weights({592, 4301})}));
    }
}

GRAPH_TEST(Large, MatrixTimesManyRowsWithoutPrologue) {
    // A product leaves its results in the type in which the next one reads them.
    Value rows = graph.add(MatMul{}, {graph.input({7, 32}), graph.weights({32, 1120})});
    rows = graph.add(MatMul{}, {rows, packed(graph, 1120, 14080, {4, 32}, true)});
    rows = graph.add(MatMul{}, {rows, packed(graph, 14080, 80, {8, 64})});
    graph.check("result", graph.add(MatMul{}, {rows, graph.weights({80, 21})}));
}

GRAPH_TEST(Tiles, PagedAttention) {
    graph.check("token", attend(graph, {0.3F}, {4, 2, 16, 8}, 1, {65, -1, 0}, 2));
    graph.check("prompt", attend(graph, {0.4F, 2, 5, true}, {2, 1, 16, 6}, 3, {62}, 2));
}

GRAPH_TEST(Large, PagedAttentionOfLongTexts) {
    graph.runs = {{{"tokens", 150}}, {{"tokens", 1}}, {{"tokens", 37}}};
    graph.check("prompts", attend(graph, {0.3F}, {6, 2, 128, 64}, Dimension::symbol("tokens"), {0, 100}, 4));
    graph.check("windows",
                attend(graph, {0.3F, 3, 70}, {2, 2, 80, 0}, Dimension::symbol("tokens"), {200}, 6));
}

GRAPH_TEST(Large, PagedAttentionSplitAlongTheContext) {
    graph.check("narrow", attend(graph, {0.5F}, {8, 2, 64, 32}, 1, {4999, 63, -1, 64, 700}, 80));
    graph.check("wide", attend(graph, {0.3F, 0, 300}, {7, 1, 128, 16}, 1, {1000, 299}, 16));
    graph.check("shared", attend(graph, {0.5F}, {20, 1, 32, 16}, 1, {500}, 8));
}

GRAPH_TEST(Tiles, Sample) {
    // The likeliest three are at 130, 3 and 64, as 4 : 2 : 1 at a temperature of 1.
    std::vector logits(131, -40.0F);
    logits[130] = std::log(4.0F);
    logits[3] = std::log(2.0F);
    logits[64] = 0;
    const std::vector<float> settings{0,     0,     1, 0.1F, 1,    0, 1, 0.28F, 1,     0, 1, 0.29F, 1, 0, 1,
                                      0.43F, 1,     2, 1,    0.3F, 1, 2, 1,     0.35F, 1, 0, 0.5F,  0, 1, 0,
                                      0.6F,  0.35F, 1, 2,    0.6F, 0, 9, 1,     1,     0};
    const Value rows = graph.add(Broadcast{{10, 131}}, {graph.given(Tensor({1, 131}, logits))});
    graph.expect("drawn", graph.add(Sample{}, {rows, graph.given(Tensor({10, 4}, settings))}),
                 {130, 3, 64, 130, 3, 130, 130, 130, 130, 130});
    const Value odd = graph.given(Tensor({2, 3}, std::vector{1.0F, NAN, 2.0F, -INFINITY, 5.0F, 5.0F}));
    graph.expect("odd", graph.add(Sample{}, {odd, graph.given(Tensor({2, 4}, std::vector(8, 0.0F)))}),
                 {-1, 1});
}

}  // namespace
}  // namespace clarion::testing
