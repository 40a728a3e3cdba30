// Pointwise arithmetic, and its fusion into the node before it.

#include "graph.hpp"

#include <cmath>
#include <limits>

namespace clarion::testing {
namespace {

using enum Function;

GRAPH_TEST(Pointwise, ActivationsOverTheRangeOfF16) {
    const Value data = graph.given(Tensor({5}, {-30, -1, 0, 2, 30}));
    const Value soft = graph.apply(softplus, {data});
    graph.expect("softplus", soft, {0, 0.3132617, 0.6931472, 2.126928, 30});
    graph.expect("mish", graph.apply(multiply, {data, graph.apply(tanh, {soft})}),
                 {0, -0.3034015, 0, 1.943959, 30});
    graph.expect("gelu", graph.apply(gelu, {data}), {0, -0.1586553, 0, 1.9545, 30});
}

GRAPH_TEST(Pointwise, EveryFunctionOfFloats) {
    const Value data = graph.input({2, 48}, {-3, 3});
    const Value positive = graph.input({2, 48}, {0.5F, 2});
    Value sum = data;
    const auto include = [&](Function function, const std::vector<Value>& inputs) {
        sum = graph.apply(add, {sum, graph.apply(function, inputs)});
    };
    for (const Function function : {identity, negate, abs, sign, floor, ceil, round, exp, sin, cos, tanh, erf,
                                    relu, sigmoid, swish, softplus, gelu, gelu_tanh, hard_swish})
        include(function, {data});
    for (const Function function : {reciprocal, sqrt, log}) include(function, {positive});
    for (const Function function : {subtract, multiply, divide, minimum, maximum, leaky_relu})
        include(function, {data, positive});
    include(power, {positive, data});
    include(clamp, {data, graph.scalar(-1), positive});
    graph.check("sum", sum);
}

GRAPH_TEST(Pointwise, NanPassesThrough) {
    const Value data = graph.given(Tensor({3}, {NAN, -1, 7}));
    const Value bounded = graph.apply(clamp, {graph.apply(relu, {data}), graph.scalar(1), graph.scalar(6)});
    graph.expect("bounded", graph.apply(maximum, {graph.scalar(2), bounded}), {NAN, 2, 6});
    graph.expect("found", graph.apply(is_nan, {data}), {1, 0, 0});
}

GRAPH_TEST(Pointwise, IntegersAreExact) {
    constexpr std::int64_t large = (std::int64_t{1} << 40) + 1;
    constexpr std::int64_t lowest = std::numeric_limits<std::int64_t>::min();
    const Value left = graph.given(Tensor::of_integers({4}, {3 * large, -7, 5, lowest}));
    const Value right = graph.given(Tensor::of_integers({4}, {3, 2, 0, -1}));
    graph.expect("quotient", graph.apply(divide, {left, right}), {large, -3, 0, lowest});
    const Value is_smaller = graph.apply(less, {left, right});
    const Value literal = graph.constant(Tensor::of_integers({}, {large}));
    graph.expect("chosen", graph.apply(select, {is_smaller, literal, left}), {3 * large, large, 5, large});
}

GRAPH_TEST(Pointwise, Casts) {
    const Value data = graph.given(Tensor({4}, {-2.75F, 0, 0.5F, 100.5F}));
    const Value bytes = graph.add(Reorder{ElementType::i8}, {data});
    graph.expect("truncated", graph.add(Reorder{ElementType::f32}, {bytes}), {-2, 0, 0, 100});
    graph.expect("nonzero", graph.add(Reorder{ElementType::boolean}, {data}), {1, 0, 1, 1});
}

GRAPH_TEST(Pointwise, BroadcastDecidedAtRunTime) {
    graph.check("sum", graph.apply(add, {graph.input({Dimension::symbol("left"), 1, 5}),
                                         graph.input({Dimension::symbol("right"), 3, 1})}));
    graph.runs = {{{"left", 4}, {"right", 1}},
                  {{"left", 1}, {"right", 2}},
                  {{"left", 3}, {"right", 3}},
                  {{"left", 1}, {"right", 0}}};
}

// On NVIDIA's cards these follow the rounding to f16.
GRAPH_TEST(Fusion, ClampsKeepNanAndPreferTheHighBound) {
    const Value row = graph.given(Tensor({2, 4}, {NAN, -INFINITY, -70000, -0.5, 0, 0.75, 7, 70000}));
    const auto expect = [&](const std::string& name, Value clamped, const std::vector<double>& values) {
        graph.expect(name, graph.add(Reorder{ElementType::f16}, {graph.add(Slice{1, 0, 4}, {clamped})}),
                     values);
    };
    const auto between = [&](float low, float high) {
        return graph.apply(clamp, {row, graph.scalar(low), graph.scalar(high)});
    };
    expect("relu", graph.apply(relu, {row}), {NAN, 0, 0, 0, 0, 0.75, 7, INFINITY});
    expect("six", between(0, 6), {NAN, 0, 0, 0, 0, 0.75, 6, 6});
    expect("both", between(-1, 0.5), {NAN, -1, -1, -0.5, 0, 0.5, 0.5, 0.5});
    expect("crossed", between(2, 1), {NAN, 1, 1, 1, 1, 1, 1, 1});
}

GRAPH_TEST(Fusion, BatchNormAndResidual) {
    const Value image = graph.input({2, 8, 5, 6});
    const Value scaled = graph.apply(
        multiply, {graph.convolve(image, {8, 8, 3, 3}, {square_window(1)}), graph.weights({8, 1, 1})});
    const Value shifted = graph.apply(add, {scaled, graph.weights({8, 1, 1})});
    graph.check("block", graph.apply(relu, {graph.apply(add, {image, shifted})}));
}

GRAPH_TEST(Fusion, AfterAGatherThatDropsAnAxis) {
    const Value plane =
        graph.add(Gather{1}, {graph.input({2, 3, 4, 5}), graph.given(Tensor::of_integers({}, {-1}))});
    graph.check("scaled", graph.apply(add, {graph.apply(multiply, {plane, graph.weights({4, 1})}),
                                            graph.weights({4, 1})}));
}

GRAPH_TEST(Fusion, OfTwoProducersWithAReshapeBetweenThem) {
    const Value flat = graph.add(Reshape{{6}}, {graph.add(Softmax{}, {graph.input({2, 3})})});
    graph.check("product", graph.apply(multiply, {flat, graph.add(Softmax{}, {graph.input({6})})}));
}

GRAPH_TEST(Fusion, OfConditionsThatOnlySelect) {
    const Value product = graph.add(MatMul{}, {graph.input({33, 16}), graph.weights({16, 24})});
    const Value bounds = graph.input({24});
    const Value is_inside =
        graph.apply(logical_and, {graph.apply(less, {bounds, graph.scalar(0.5F)}),
                                  graph.apply(logical_not, {graph.apply(is_nan, {product})})});
    graph.check("selected", graph.apply(select, {is_inside, product, bounds}));
    const Value data = graph.input({5, 32});
    const Value is_positive = graph.apply(greater, {data, graph.scalar(0)});
    const Value differs =
        graph.apply(logical_xor, {is_positive, graph.apply(less, {data, graph.scalar(0.5F)})});
    graph.check("vectors", graph.apply(select, {differs, data, graph.scalar(3)}));
    graph.check("counted", graph.add(Reorder{}, {graph.apply(greater, {data, graph.scalar(0.25F)})}));
}

// A true lane of a vector is -1, where a true scalar is 1.
GRAPH_TEST(Fusion, OfEveryFunctionOfConditions) {
    std::vector<float> lefts;
    std::vector<float> rights;
    std::vector<double> codes;
    for (const float a : {-1.0F, 0.0F, 1.0F, NAN}) {
        for (const float b : {-1.0F, 0.0F, 1.0F, NAN}) {
            lefts.push_back(a);
            rights.push_back(b);
            codes.push_back(((a < b) == (a >= 0) ? 1 : 0) + (std::isnan(a) != (a <= b) ? 2 : 0) +
                            (a == b || !(a > b) ? 4 : 0) + ((b > 0 ? a == 0 : a < 0 && b < 0) ? 8 : 0));
        }
    }
    const Value a = graph.given(Tensor({16}, lefts));
    const Value b = graph.given(Tensor({16}, rights));
    const Value zero = graph.scalar(0);
    const auto of = [&](Function function, auto... inputs) { return graph.apply(function, {inputs...}); };
    Value code = of(select, of(equal, of(less, a, b), of(greater_equal, a, zero)), graph.scalar(1), zero);
    const auto include = [&](float bit, Value condition) {
        code = of(add, code, of(select, condition, graph.scalar(bit), zero));
    };
    include(2, of(logical_xor, of(is_nan, a), of(less_equal, a, b)));
    include(4, of(logical_or, of(equal, a, b), of(logical_not, of(greater, a, b))));
    include(8, of(select, of(greater, b, zero), of(identity, of(equal, a, zero)),
                  of(logical_and, of(less, a, zero), of(less, b, zero))));
    graph.expect("code", code, codes);
}

GRAPH_TEST(Large, ScalarsWithATail) {
    graph.check("sums", graph.apply(add, {graph.input({1001, 701}, {-9, 9}, ElementType::i32),
                                          graph.input({701}, {-9, 9}, ElementType::i32)}));
}

GRAPH_TEST(Fusion, ConsumerLargerThanItsProducer) {
    const Value image = graph.input({2, 6, 4, 5});
    const Value gate = graph.apply(sigmoid, {graph.add(Reduce{Reduction::mean, {2, 3}}, {image})});
    graph.check("excited", graph.apply(multiply, {gate, image}));
}

GRAPH_TEST(Fusion, ASmallSumJoinsALargerReader) {
    const Value gains = graph.apply(add, {graph.input({2, 1, 24}), graph.scalar(1)});
    graph.check("scaled",
                graph.apply(multiply, {graph.add(Normalize{{2}}, {graph.input({2, 5, 24})}), gains}));
}

GRAPH_TEST(Fusion, OperandsCrossAReshapeWhereTheyVaryAlongWholeAxes) {
    const auto rows = [&] {
        return graph.add(Reshape{{3, 4, 6}}, {graph.add(Softmax{}, {graph.input({3, 2, 12})})});
    };
    graph.check("outer", graph.apply(add, {rows(), graph.input({3, 1, 1})}));
    graph.check("inner", graph.apply(add, {rows(), graph.input({4, 6})}));
    graph.check("astride", graph.apply(add, {rows(), graph.input({4, 1})}));
    graph.check("part", graph.apply(add, {rows(), graph.input({3, 1, 6})}));
}

GRAPH_TEST(Fusion, StoredConditionsSelectAmongVectors) {
    const auto condition = [&](const Shape& shape) {
        const Value result = graph.apply(less, {graph.input(shape), graph.scalar(0)});
        graph.check("condition_" + std::to_string(result.node), result);
        return result;
    };
    const auto masked = [&](Value mask) {
        const Value product = graph.add(MatMul{}, {graph.input({2, 16, 8}), graph.weights({8, 16})});
        return graph.apply(Function::select, {mask, graph.scalar(-3), product});
    };
    const Value rows = condition({16, 1}), whole = condition({16, 16});
    graph.check("aligned", masked(whole));
    graph.check("uniform", masked(rows));
    graph.check("scattered", masked(graph.add(Permute{{1, 0}}, {whole})));
    graph.check("joined", masked(graph.apply(logical_xor, {rows, graph.apply(logical_not, {whole})})));
}

GRAPH_TEST(Fusion, RotaryEmbeddings) {
    const Dimension batch = Dimension::symbol("batch");
    const Value heads = graph.add(Permute{{0, 2, 1, 3}}, {graph.input({batch, 7, 3, 32})});
    graph.check("vectors", graph.rotate(heads, 7, 32));
    graph.check("odd", graph.rotate(graph.input({5, 6}), 5, 6));
    graph.runs = {{{"batch", 2}}, {{"batch", 1}}};
}

GRAPH_TEST(Fusion, ProducerThatIsAlsoAnOutput) {
    const Value data = graph.input({3, 9});
    const Value first = graph.add(MatMul{}, {data, graph.weights({9, 9})});
    const Value second = graph.add(MatMul{}, {graph.apply(tanh, {first}), graph.weights({9, 9})});
    graph.check("first", first);
    graph.check("sum", graph.apply(add, {first, second}));
}

GRAPH_TEST(Fusion, ScaleAlongPixelsIsNoBatchNorm) {
    const Value image = graph.convolve(graph.input({1, 4, 4, 4}), {4, 4, 1, 1});
    graph.check("scaled", graph.apply(multiply, {image, graph.weights({4})}));
}

}  // namespace
}  // namespace clarion::testing
