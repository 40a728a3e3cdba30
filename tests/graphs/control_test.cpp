// Segments: sizes that are data, conditions and loops.

#include "runner.hpp"
#include "tests/support/errors.hpp"

namespace clarion::testing {
namespace {

using enum Function;

GRAPH_TEST(Segments, ASizeThatIsData) {
    const Value data = graph.apply(tanh, {graph.input({9, 4})});
    graph.add(ReadSizes{{"rows"}}, {graph.input({}, {1, 9}, ElementType::i32)});
    const Value rows = graph.add(Slice{0, 0, Dimension::symbol("rows")}, {data});
    graph.check("product", graph.add(MatMul{}, {rows, graph.weights({4, 5})}));
    graph.runs = {{}, {}, {}};
}

/// Halves a number until it is below 1, and counts in the length of a vector.
void add_halving(Graph& graph, Value number) {
    const auto is_large = [&](Value value) { return graph.apply(greater_equal, {value, graph.scalar(1)}); };
    const Value goes_on = graph.add(LoopVariable{}, {is_large(number)});
    const Value rest = graph.add(LoopVariable{}, {number});
    const Value history = graph.add(LoopVariable{{Dimension::symbol("count")}}, {graph.constant(Tensor())});
    const Value half = graph.apply(multiply, {rest, graph.scalar(0.5F)});
    const Value longer = graph.add(Concat{}, {history, graph.add(Reshape{{1}}, {half})});
    const Value loop = graph.add(Loop{}, {goes_on, is_large(half), rest, half, history, longer});
    graph.topology.add_name("half", half);
    graph.expect("history", {loop.node, 2}, {6, 3, 1.5, 0.75});
}

GRAPH_TEST(Segments, ALoopWithAVariableThatGrows) {
    add_halving(graph, graph.given(Tensor(Shape{}, std::vector{12.0F})));
}

TEST(Control, ABodyHasNoValueOutsideItsLoop) {
    Graph graph;
    add_halving(graph, graph.input({}));
    EXPECT_TRUE(
        fails_with([&] { Program(test_engine(), graph.topology, {.outputs = {"half"}}); }, "outside"));
}

TEST(Control, OnlyTheChosenBranchRunsAndOnlyItBlocks) {
    Graph graph;
    const Value line = graph.topology.add("line", Input{.shape = {Dimension::symbol("length")}});
    const Value cuts = graph.topology.add("cuts", Input{ElementType::boolean});
    const Value negated = graph.topology.add("negated", Pointwise{negate}, {line});
    const Value third = graph.add(Slice{0, 2, 1}, {line});
    graph.check("chosen", graph.add(Condition{{Dimension::symbol("kept")}}, {cuts, third, negated}));
    EXPECT_FALSE(Program(test_engine(), graph.topology, {.outputs = {"negated"}}).blocks());

    const Program program(test_engine(), graph.topology, {.shapes = {{"line", {2}}}});
    EXPECT_TRUE(program.blocks());
    EXPECT_EQ(program.inputs().size(), 2U);
    Network network(program);
    const auto choose = [&](std::int64_t truth) {
        return run(program, network,
                   {{"line", Tensor({2}, {1, 2})},
                    {"cuts", Tensor::of_integers({}, {truth}).convert(ElementType::boolean)}});
    };
    EXPECT_TRUE(fails_with([&] { choose(1); }, "length = 2"));
    EXPECT_TRUE(is_close(choose(0).at("chosen"), Tensor({2}, {-1, -2})));
}

}  // namespace
}  // namespace clarion::testing
