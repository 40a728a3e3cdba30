// Rankings, running sums, scatters, sampling, recurrent cells, and the types that are not computed as f32.

#include "core/enum_names.hpp"
#include "core/functions.hpp"
#include "core/shape.hpp"
#include "core/utility.hpp"
#include "graph.hpp"

#include <cmath>

namespace clarion::testing {
namespace {

using enum Function;

GRAPH_TEST(Tiles, TopIndicesWithTiesAndNan) {
    graph.kernels = {"top_shared"};
    const Value row = graph.given(Tensor({1, 6}, {2, -INFINITY, 5, NAN, 2, 5}));
    graph.expect("largest", graph.add(TopIndices{-1, 6}, {row}), {3, 2, 5, 0, 4, 1});
    // Many winners fall in the share of one lane.
    const Value bytes = graph.input({300, 2}, {0, 20}, ElementType::u8);
    graph.check("smallest", graph.add(TopIndices{0, 40, false}, {bytes}));
}

GRAPH_TEST(Ranking, LongSymbolicRows) {
    const Value rows = graph.input({2, Dimension::symbol("length")}, {-9000, 9000}, ElementType::i32);
    graph.check("largest", graph.add(TopIndices{1, 9}, {rows}));
    graph.runs = {{{"length", 50257}}, {{"length", 9}}};
}

GRAPH_TEST(Tiles, CumulateAndReduceIntegers) {
    constexpr std::int64_t large = std::int64_t{1} << 40;
    const Value data = graph.given(Tensor::of_integers({2, 3}, {large, 1, 2, -3, -4, -5}));
    graph.expect("later", graph.add(Cumulate{Reduction::sum, 1, true, true}, {data}), {3, 2, 0, -9, -5, 0});
    graph.expect("sum", graph.add(Reduce{Reduction::sum, {0}}, {data}), {large - 3, -3, -3});
    const Value is_positive = graph.apply(greater, {data, graph.constant(Tensor::of_integers({}, {0}))});
    graph.expect("all", graph.add(Reduce{Reduction::min, {1}, false}, {is_positive}), {1, 0});
}

GRAPH_TEST(Tiles, ScatterWithRepeatedNegativeAndWildIndices) {
    graph.kernels = {"scatter lanes=4"};
    const Value data = graph.given(Tensor({3, 2}, {1, 2, 3, 4, 5, 6}));
    const Value indices = graph.given(Tensor::of_integers({4, 1}, {-1, 3, 2, -(1LL << 32)}));
    const Value updates = graph.given(Tensor({4, 2}, {10, 20, 30, 40, 50, 60, 70, 80}));
    graph.expect("last wins", graph.add(Scatter{}, {data, indices, updates}), {1, 2, 3, 4, 50, 60});
    const Value sums = graph.add(Scatter{0, ScatterMode::add}, {data, indices, updates});
    graph.expect("negated sums", graph.apply(negate, {sums}), {-1, -2, -3, -4, -65, -86});
}

GRAPH_TEST(Tiles, ScattersThatCombineInAnyOrder) {
    graph.kernels = {"scatter_shared"};
    const Value places = graph.input({150, 1}, {-9, 9}, ElementType::i64);
    for (const ElementType element : {ElementType::f32, ElementType::i8, ElementType::i32, ElementType::i64})
        for (const ScatterMode mode : {ScatterMode::add, ScatterMode::max, ScatterMode::min})
            graph.check(std::string(enum_name(element)) + std::string(enum_name(mode)),
                        graph.add(Scatter{0, mode}, {graph.input({7, 3}, {-99, 99}, element), places,
                                                     graph.input({150, 3}, {-99, 99}, element)}));
}

GRAPH_TEST(Tiles, ScatteredSumsAtTheEndsOfTheRange) {
    graph.kernels = {"scatter_shared"};
    const auto scatter = [&](ScatterMode mode, const Tensor& data, const Integers& places,
                             const Tensor& updates) {
        return graph.add(Scatter{0, mode},
                         {graph.given(data), graph.given(Tensor::of_integers({std::ssize(places)}, places)),
                          graph.given(updates)});
    };
    const Tensor ones({5}, {1, 1, 1, 1, 1});
    const Integers pairs{0, 0, 1, 1, 2, 2, 3, 3};
    const Tensor wild({8}, {INFINITY, 2, INFINITY, -INFINITY, 3, NAN, -INFINITY, -INFINITY});
    graph.expect("sums", scatter(ScatterMode::add, ones, pairs, wild), {INFINITY, NAN, NAN, -INFINITY, 1});
    graph.expect("least", scatter(ScatterMode::min, ones, pairs, wild), {1, -INFINITY, NAN, -INFINITY, 1});
    // Each place has a unit of its own.
    const Value apart = scatter(ScatterMode::add, Tensor({2}, {0, 0}), {0, 1, 0, 1},
                                Tensor({4}, {0x1p100F, 0x1p-100F, 0x1p101F, -0x1p-98F}));
    graph.expect("apart", graph.apply(multiply, {apart, graph.given(Tensor({2}, {0x1p-100F, 0x1p100F}))}),
                 {3, -3});
    constexpr std::int64_t large = (std::int64_t{1} << 40) - 1;
    graph.expect("carried",
                 scatter(ScatterMode::add, Tensor::of_integers({1}, {-5}), {0, 0, 0},
                         Tensor::of_integers({3}, {large, large, -1})),
                 {2 * large - 6});
}

GRAPH_TEST(Tiles, ScattersThatKeepTheOrder) {
    graph.kernels = {"scatter_shared"};
    // Each round gives a place four updates, of which the large pair wipes out all that came before.
    Integers places;
    std::vector<float> terms;
    for (const auto& [first, end] : {std::pair{0, 5}, {2, 5}, {4, 5}, {4, 5}, {4, 5}})
        for (const float term : {0x1p60F, 1.0F, -0x1p60F, static_cast<float>(terms.size() + 1)})
            for (int place = first; place < end; ++place) {
                places.push_back(place);
                terms.push_back(term);
            }
    const Dimension count = std::ssize(terms);
    graph.expect("sums",
                 graph.add(Scatter{0, ScatterMode::add},
                           {graph.given(Tensor({6}, {7, 7, 7, 7, 7, 7}).convert(ElementType::f64)),
                            graph.given(Tensor::of_integers({count}, places)),
                            graph.given(Tensor({count}, terms).convert(ElementType::f64))}),
                 {1, 1, 21, 21, 41, 7});
}

GRAPH_TEST(Tiles, ScatteredProducts) {
    graph.kernels = {"scatter_shared"};
    const Value places = graph.input({70, 1}, {-9, 9}, ElementType::i64);
    for (const ElementType element : {ElementType::f32, ElementType::i64})
        graph.check(std::string(enum_name(element)), graph.add(Scatter{0, ScatterMode::multiply},
                                                               {graph.input({7, 3}, {1, 4}, element), places,
                                                                graph.input({70, 3}, {1, 4}, element)}));
}

GRAPH_TEST(Tiles, LinesThatAGroupShares) {
    graph.kernels = {"reduce_exact_shared", "cumulate_shared", "scatter_last", "top_sort"};
    const Dimension length = Dimension::symbol("length");
    const Value counts = graph.input({2, length}, {-9, 9}, ElementType::i64);
    const Value levels = graph.input({2, length}, {-9, 9}, ElementType::i8);
    const Value reals = graph.add(Reorder{}, {levels});
    graph.check("least", graph.add(Reduce{Reduction::min, {1}}, {counts}));
    graph.check("later", graph.add(Cumulate{Reduction::sum, 1, true, true}, {counts}));
    graph.check("peaks", graph.add(Cumulate{Reduction::max, 1}, {reals}));
    graph.check("scattered", graph.add(Scatter{1}, {reals, counts, graph.input({2, length})}));
    graph.check("ascending", graph.add(TopIndices{1, length, false}, {counts}));
    graph.check("descending", graph.add(TopIndices{1, length, true}, {reals}));
    graph.runs = {{{"length", 5}}, {{"length", 141}}};
}

GRAPH_TEST(Tiles, RanksFlags) {
    graph.kernels = {"partition"};
    const Value flags = graph.given(
        Tensor::of_integers({2, 5}, {0, 1, 1, 0, 1, 0, 0, 0, 1, 0}).convert(ElementType::boolean));
    graph.expect("set", graph.add(TopIndices{1, 4}, {flags}), {1, 2, 4, 0, 3, 0, 1, 2});
    graph.expect("clear", graph.add(TopIndices{0, 2, false}, {flags}), {0, 1, 1, 0, 1, 1, 0, 0, 1, 0});
}

// NVIDIA's cards take these two in pieces.
GRAPH_TEST(Large, RanksLongLinesOfFlags) {
    const Dimension length = Dimension::symbol("length");
    const Value levels = graph.input({2, length}, {-1, 2}, ElementType::i8);
    const Value flags = graph.add(Reorder{ElementType::boolean}, {levels});
    graph.check("all", graph.add(TopIndices{1, length}, {flags}));
    graph.runs = {{{"length", 4500007}}, {{"length", 0}}, {{"length", 5}}};
}

GRAPH_TEST(Large, ScatterAlongLongLines) {
    const Dimension count = Dimension::symbol("count");
    const Value places = graph.input({3, count}, {-90000, 90000}, ElementType::i64);
    graph.check("scattered",
                graph.add(Scatter{1}, {graph.input({3, 70001}), places, graph.input({3, count})}));
    graph.runs = {{{"count", 300007}}, {{"count", 0}}, {{"count", 5}}};
}

GRAPH_TEST(Large, ScatterOfManyRows) {
    const Dimension count = Dimension::symbol("count");
    const Value places = graph.input({count, 1}, {-300, 300}, ElementType::i64);
    for (const ScatterMode mode : {ScatterMode::replace, ScatterMode::add, ScatterMode::max})
        graph.check(std::string(enum_name(mode)),
                    graph.add(Scatter{0, mode}, {graph.input({257, 20}), places, graph.input({count, 20})}));
    graph.check("multiply", graph.add(Scatter{0, ScatterMode::multiply},
                                      {graph.input({257, 20}), places, graph.input({count, 20}, {1, 2})}));
    graph.runs = {{{"count", 9001}}, {{"count", 0}}};
}

// There, one line may be dealt into bins, which takes further steps where places repeat.
GRAPH_TEST(Large, ScatterAlongOneLine) {
    constexpr std::int64_t length = 100003, count = 70001, prime = 7919;
    const auto spread = [](std::int64_t update) { return update * prime % length - update % 2 * length; };
    const Value distinct = graph.given(Tensor::of_integers({count}, map(axis_range(0, count), spread)));
    const Value crowded = graph.input({count}, {-20, 9000}, ElementType::i64);
    const Value wild = graph.input({count}, {-150000, 150000}, ElementType::i32);
    const auto scatter = [&](Value places, ElementType element, ScatterMode mode = ScatterMode::replace) {
        return graph.add(Scatter{0, mode}, {graph.input({length}, {-99, 99}, element), places,
                                            graph.input({count}, {-99, 99}, element)});
    };
    graph.check("distinct", graph.apply(negate, {scatter(distinct, ElementType::f32)}));
    graph.check("wide", scatter(distinct, ElementType::i64));
    graph.check("crowded", scatter(crowded, ElementType::i32));
    graph.check("wild", scatter(wild, ElementType::i8));
    graph.check("added", scatter(distinct, ElementType::f32, ScatterMode::add));
    graph.check("summed", scatter(crowded, ElementType::f32, ScatterMode::add));
    graph.check("scaled", scatter(distinct, ElementType::f32, ScatterMode::multiply));
    graph.check("multiplied", scatter(wild, ElementType::i32, ScatterMode::multiply));
}

GRAPH_TEST(Ranking, SortsZerosNansAndUnsignedBytes) {
    graph.kernels = {"top_sort"};
    const Value reals = graph.given(Tensor({7}, {0.0F, -NAN, -INFINITY, -0.0F, INFINITY, NAN, -1}));
    graph.expect("reals", graph.add(TopIndices{0, 7}, {reals}), {1, 5, 4, 0, 3, 6, 2});
    const Value bytes = graph.given(Tensor::of_integers({4}, {200, 3, 128, 3}).convert(ElementType::u8));
    graph.expect("bytes", graph.add(TopIndices{0, 3, false}, {bytes}), {1, 3, 2});
}

// Few values repeat so often that only their positions tell them apart.
GRAPH_TEST(Ranking, SelectsAmongTies) {
    graph.kernels = {"top_select"};
    const Value reals = graph.given(Tensor({7}, {0.0F, -NAN, -INFINITY, -0.0F, INFINITY, NAN, -1}));
    graph.expect("reals", graph.add(TopIndices{0, 6}, {reals}), {1, 5, 4, 0, 3, 6});
    const Dimension length = Dimension::symbol("length");
    graph.check("tied", graph.add(TopIndices{1, 70}, {graph.input({3, length}, {-2, 2}, ElementType::i32)}));
    graph.check("across", graph.add(TopIndices{0, 33, false}, {graph.input({length, 2}, {-9, 9})}));
    graph.runs = {{{"length", 9001}}, {{"length", 70}}, {{"length", 129}}};
}

GRAPH_TEST(Tiles, SelectsFromALongerLineThanItsRoom) {
    graph.kernels = {"top_select"};
    graph.check("result", graph.add(TopIndices{1, 5}, {graph.input({2, 300})}));
}

// On a GPU, these take two steps. 20,011 is a prime.
GRAPH_TEST(Large, FewLongLines) {
    graph.is_rewritten_for_gpus = true;
    for (const std::int64_t length : {20011, 24576}) {
        const Value reals = graph.input({2, length}, {0, 1});
        const Value counts = graph.input({length, 3}, {-9, 9}, ElementType::i32);
        const std::string name = std::to_string(length);
        graph.check("mean " + name, graph.add(Reduce{Reduction::mean, {1}, false}, {reals}));
        graph.check("peak " + name, graph.add(Reduce{Reduction::max, {0, 1}}, {reals}));
        graph.check("sum " + name, graph.add(Reduce{Reduction::sum, {0}}, {counts}));
        graph.check("running " + name, graph.add(Cumulate{Reduction::sum, 1}, {reals}));
        graph.check("later " + name, graph.add(Cumulate{Reduction::sum, 0, true, true}, {counts}));
    }
    graph.check("image", graph.add(Reduce{Reduction::mean, {2, 3}}, {graph.input({1, 3, 130, 131}, {0, 1})}));
}

GRAPH_TEST(Large, RanksAFewVeryLongLines) {
    graph.is_rewritten_for_gpus = true;
    constexpr std::int64_t whole = 1 << 18, ragged = whole + 77;
    const Value tied = graph.input({Dimension::symbol("batch"), ragged, 3}, {-99, 99}, ElementType::i8);
    graph.check("first of many", graph.add(TopIndices{1}, {tied}));
    graph.check("smallest", graph.add(TopIndices{1, 300, false}, {graph.input({2, whole})}));

    std::vector<float> line(ragged, -INFINITY);
    line[ragged - 1] = line[4096] = NAN;
    line[4095] = line[whole] = 1;
    const Value sparse = graph.given(Tensor({ragged}, line));
    graph.expect("sparse", graph.add(TopIndices{0, 6}, {sparse}), {4096, ragged - 1, 4095, whole, 0, 1});
    graph.runs = {{{"batch", 2}}, {{"batch", 0}}};
}

GRAPH_TEST(Large, SoftmaxOfAFewVeryLongLines) {
    graph.is_rewritten_for_gpus = true;
    constexpr std::int64_t whole = 1 << 18, ragged = whole + 77;
    // Both the peak and the sum of the powers are beyond f16.
    const Value flat = graph.given(Tensor({2, ragged}, std::vector(2 * ragged, -1e9F)));
    graph.expect("flat", graph.add(Softmax{1, true}, {flat}), std::vector(2 * ragged, -std::log(ragged)));
    // The largest weight rounds to 1.
    std::vector<float> sure(whole, -35);
    sure[0] = 0;
    const Value logarithms = graph.add(Softmax{0, true}, {graph.given(Tensor({whole}, sure))});
    const Value first = graph.apply(multiply, {graph.add(Slice{0, 0, 1}, {logarithms}), graph.scalar(1e10F)});
    graph.expect("sure", first, {-1e10 * (whole - 1) * std::exp(-35)});
    graph.check("steep", graph.add(Softmax{1}, {graph.input({2, whole}, {-900, 900})}));
}

GRAPH_TEST(Types, ProductsOfBytes) {
    graph.kernels = {"contraction_emulated"};
    const auto bytes = [](const Shape& shape, ElementType element) {
        return random_tensor({element, shape},
                             element == ElementType::u8 ? Spread{200, 255} : Spread{-128, 100}, 1);
    };
    const Value rows = graph.input({2, 37, 528}, {200, 255}, ElementType::u8);
    graph.check("unsigned",
                graph.add(WideMatMul{}, {rows, graph.constant(bytes({528, 45}, ElementType::u8))}));
    graph.check("mixed", graph.add(WideMatMul{}, {rows, graph.constant(bytes({528, 64}, ElementType::i8))}));
    const Value signed_rows = graph.input({5, 48}, {-128, 127}, ElementType::i8);
    graph.check("signed",
                graph.add(WideMatMul{}, {signed_rows, graph.input({48, 9}, {-128, 127}, ElementType::i8)}));
}

GRAPH_TEST(Tiles, SamplingAtWildPlaces) {
    const Value image = graph.given(Tensor({1, 1, 2, 2}, {1, 2, 3, 4}));
    const Value grid = graph.given(Tensor({1, 1, 4, 2}, {0, 0, 1, -1, 3e30F, NAN, -INFINITY, 0}));
    graph.expect("sampled", graph.add(GridSample{.align_corners = true}, {image, grid}), {2.5, 2, 0, 0});
    const Value boxes = graph.given(Tensor({3, 4}, {0, 0, 2, 2, 0, 0, 2, 2, NAN, -1e30F, 2, 2}));
    const Value places = graph.given(Tensor::of_integers({3}, {0, 7, 0}));
    graph.expect("pooled", graph.add(RoiAlign{}, {image, boxes, places}), {2.5, 0, 0});
    graph.expect("largest", graph.add(RoiPool{}, {image, boxes, places}), {4, 0, 0});
}

// A GPU's quotient of 21 and 7 may be a little above 3.
GRAPH_TEST(Tiles, BinsOfWholePixels) {
    std::vector<float> squares(23);
    for (std::size_t x = 0; x < squares.size(); ++x) squares[x] = static_cast<float>(x * x);
    const Value image = graph.given(Tensor({1, 1, 1, 23}, squares));
    const Value places = graph.given(Tensor::of_integers({1}, {0}));
    graph.expect("largest",
                 graph.add(RoiPool{1, 7}, {image, graph.given(Tensor({1, 4}, {0, 0, 20, 0})), places}),
                 {4, 25, 64, 121, 196, 289, 400});
    const Value means =
        graph.add(RoiAlign{1, 7}, {image, graph.given(Tensor({1, 4}, {0, 0, 21, 1})), places});
    graph.expect("sums", graph.apply(multiply, {means, graph.scalar(3)}), {5, 50, 149, 302, 509, 770, 1085});
}

GRAPH_TEST(Tiles, Suppression) {
    // The second box yields to the first, and so spares the third. The limit drops the last.
    const Value boxes = graph.given(
        Tensor({6, 4}, {0, 0, 4, 4, 5, 4, 1, 0, 2, 0, 6, 4, 9, 9, 10, 10, 9, 9, 10, 10, 20, 20, 21, 21}));
    const Value candidates =
        graph.given(Tensor::of_integers({6}, {1, 1, 1, 0, 1, 1}).convert(ElementType::boolean));
    const Value limit = graph.given(Tensor::of_integers({}, {3}));
    graph.expect("kept", graph.add(Suppress{}, {boxes, candidates, graph.scalar(0.5F), limit}),
                 {1, 0, 1, 0, 1, 0});
}

GRAPH_TEST(Tiles, SuppressionAcrossBlocks) {
    // Each box overlaps its two neighbours. Boxes 51 to 59 repeat the first ones, and box 0 is no candidate.
    graph.is_rewritten_for_gpus = true;
    constexpr std::int64_t count = 541;
    std::vector<float> corners;
    for (std::int64_t box = 0; box < count; ++box) {
        const auto left = static_cast<float>(box > 50 && box < 60 ? box - 50 : box);
        corners.insert(corners.end(), {left, 0, left + 2, 1});
    }
    const Value boxes = graph.given(Tensor({count, 4}, corners));
    Integers flags(count, 1);
    flags[0] = 0;
    const Value candidates = graph.given(Tensor::of_integers({count}, flags).convert(ElementType::boolean));
    for (const std::int64_t limit : {0, 20, 1000}) {
        std::vector<double> kept(count);
        for (std::int64_t box = 1, room = limit; box < count && room > 0; box += box == 49 ? 11 : 2, --room)
            kept[box] = 1;
        const Value most = graph.given(Tensor::of_integers({}, {limit}));
        graph.expect(std::to_string(limit),
                     graph.add(Suppress{}, {boxes, candidates, graph.scalar(0.25F), most}), kept);
    }
}

GRAPH_TEST(Sampling, CubicAfterAConvolution) {
    const Value image = graph.convolve(graph.input({2, 3, 5, 6}), {4, 3, 1, 1});
    const Value sampled = graph.add(GridSample{SampleFilter::cubic, Border::reflection},
                                    {image, graph.input({2, 3, 2, 2}, {-2, 2})});
    graph.check("activated", graph.apply(tanh, {sampled}));
}

GRAPH_TEST(Tiles, RecurrentCells) {
    const Dimension steps = Dimension::symbol("steps");
    const Value lengths = graph.given(Tensor::of_integers({3}, {2, 99, -1}));
    const auto add_cell = [&](const Recurrent& recurrent, std::int64_t gates, std::int64_t state) {
        const Value states = graph.add(recurrent, {graph.input({steps, 3, gates}), graph.weights({gates, 5}),
                                                   graph.input({3, state}), lengths});
        return graph.add(Permute{{1, 0, 2}}, {states});
    };
    graph.check("lstm", add_cell({Cell::lstm, true}, 20, 10));
    graph.check("gru", add_cell({Cell::gru}, 15, 5));
    graph.check("gru_with_bias", graph.add(Recurrent{Cell::gru_reset_after},
                                           {graph.input({steps, 3, 15}), graph.weights({15, 5}),
                                            graph.input({3, 5}), lengths, graph.weights({5})}));
    graph.check("both_ways", graph.add(Recurrent{.bidirectional = true},
                                       {graph.input({steps, 3, 40}), graph.weights({40, 5}),
                                        graph.input({3, 20}), lengths, graph.weights({30})}));
    graph.runs = {{{"steps", 4}}, {{"steps", 1}}};
}

// The wider ones' products do not fit in 32 KiB of local memory, nor the widest one's weights in a team's.
GRAPH_TEST(Large, RecurrentCells) {
    for (const std::int64_t hidden : {48, 1024, 1440})
        graph.check(std::to_string(hidden),
                    graph.add(Recurrent{Cell::lstm},
                              {graph.input({3, 2, 4 * hidden}), graph.weights({4 * hidden, hidden}),
                               graph.input({2, 2 * hidden}), graph.given(Tensor::of_integers({2}, {3, 2}))}));
}

// On NVIDIA's cards, teams of groups share these, and take the sequences in several blocks.
GRAPH_TEST(Large, RecurrentCellsOfManyUnevenSequences) {
    constexpr std::int64_t hidden = 203, sequences = 37;
    Integers ends(sequences);
    for (std::int64_t sequence = 0; sequence < sequences; ++sequence) ends[sequence] = sequence * 5 % 13;
    const Value lengths = graph.given(Tensor::of_integers({sequences}, ends));
    const Dimension steps = Dimension::symbol("steps");
    for (const Cell cell : {Cell::rnn, Cell::gru, Cell::gru_reset_after, Cell::lstm}) {
        const CellInfo info = info_of(cell);
        const bool is_bidirectional = cell == Cell::gru || cell == Cell::lstm;
        const std::int64_t units = is_bidirectional ? 2 * hidden : hidden;
        graph.check(
            std::string(enum_name(cell)),
            graph.add(Recurrent{.cell = cell, .reverse = info.gates == 3, .bidirectional = is_bidirectional},
                      {graph.input({steps, sequences, info.gates * units}),
                       graph.weights({info.gates * units, hidden}),
                       graph.input({sequences, info.states * units}), lengths}));
    }
    graph.runs = {{{"steps", 11}}, {{"steps", 1}}, {{"steps", 6}}};
}

// On tensor cores: teams of one group, of many, and of so many that each takes several blocks of sequences.
GRAPH_TEST(Large, RecurrentCellsOfALargeBatch) {
    for (const auto& [hidden, sequences] : {std::pair(100, 700), std::pair(512, 150), std::pair(1000, 300)}) {
        const Value lengths = graph.input({sequences}, {0, 5}, ElementType::i64);
        graph.check(std::to_string(hidden),
                    graph.add(Recurrent{Cell::lstm},
                              {graph.input({3, sequences, 4 * hidden}), graph.weights({4 * hidden, hidden}),
                               graph.input({sequences, 2 * hidden}), lengths, graph.weights({3 * hidden})}));
    }
}

GRAPH_TEST(Types, BytesAreMultipliedExactly) {
    // A sum beyond 2^24, which f32 would round.
    const Tensor bytes = Tensor::of_integers({1, 601}, Integers(601, 255)).convert(ElementType::u8);
    const Tensor weights = Tensor::of_integers({601, 1}, Integers(601, -127)).convert(ElementType::i8);
    graph.expect("product", graph.add(WideMatMul{}, {graph.given(bytes), graph.constant(weights)}),
                 {-19463385});
}

GRAPH_TEST(Tiles, QuotientsKeepTheirSignsAndInfinities) {
    const Value left = graph.given(Tensor({4}, {-0.0F, 1, -INFINITY, 7}));
    const Value quotient = graph.apply(divide, {left, graph.given(Tensor({4}, {3, 0, 2, 2}))});
    graph.expect("inverse", graph.apply(divide, {graph.scalar(7), quotient}), {-INFINITY, 0, 0, 2});
}

GRAPH_TEST(Types, BitsOfIntegers) {
    const Value bytes = graph.given(Tensor::of_integers({3}, {1, 129, 255}).convert(ElementType::u8));
    const Value counts = graph.given(Tensor::of_integers({3}, {7, 1, 32}).convert(ElementType::u8));
    const Value shifted = graph.apply(shift_left, {bytes, counts});
    graph.expect("signed", graph.add(Bitcast{ElementType::i8}, {shifted}), {-128, 2, 0});
}

GRAPH_TEST(Types, DoublesKeepTheirPrecision) {
    const Value data = graph.given(Tensor::of_doubles({2}, {1, 1e300}));
    const Value nudged = graph.apply(multiply, {data, graph.constant(Tensor::of_doubles({}, {1 + 0x1p-40}))});
    const Value change = graph.apply(divide, {graph.apply(subtract, {nudged, data}), data});
    graph.expect("change", graph.add(Reduce{Reduction::max, {0}}, {change}), {0x1p-40});
}

GRAPH_TEST(Types, BrainFloatsRoundToEven) {
    const Value data = graph.given(Tensor({4}, {1 + 0x1p-8F, 1 + 0x3p-8F, -0x1p100F, NAN}));
    graph.expect("rounded", graph.add(Reorder{ElementType::bf16}, {data}), {1, 1 + 0x1p-6, -0x1p100, NAN});
    const Value matrix = graph.input({16, 16}, {-4, 4}, ElementType::i8);
    const Value narrow = graph.add(Reorder{ElementType::bf16}, {matrix});
    graph.check("product", graph.add(MatMul{}, {narrow, narrow}));
}

}  // namespace
}  // namespace clarion::testing
