// The rules of programs and networks, as a caller meets them.

#include "runner.hpp"
#include "tests/support/errors.hpp"

#include <locale>

namespace clarion::testing {
namespace {

Tensor pair_of(float first, float second) { return {{2}, std::vector{first, second}}; }

/// result = (x + 1) * 1.5, by way of the node "sum".
Topology small_topology() {
    Graph graph;
    const Value input = graph.topology.add("x", Input{.shape = {2}});
    const Value sum = graph.topology.add("sum", Pointwise{Function::add}, {input, graph.scalar(1)});
    graph.check("result", graph.apply(Function::multiply, {sum, graph.scalar(1.5F)}));
    return graph.topology;
}

class Networks : public ::testing::Test {
protected:
    const Engine& engine = test_engine();
    const Program program{engine, small_topology()};
    Network network{program};
};

TEST_F(Networks, AnUnsetInputIsNamed) {
    EXPECT_TRUE(fails_with([&] { network.execute(); }, "'x'"));
}

TEST_F(Networks, WrongMemoryIsRefusedAndChangesNothing) {
    network.set_input("x", engine.upload(pair_of(1, 3)));
    const auto bind = [&](const std::string& name, const Memory& memory) {
        return [=, this] { network.set_input(name, memory); };
    };
    EXPECT_TRUE(fails_with(bind("x", engine.allocate({ElementType::i32, {2}})), "i32[2]"));
    EXPECT_TRUE(fails_with(bind("x", engine.allocate({ElementType::f32, {3}})), "[3]"));
    EXPECT_TRUE(fails_with(bind("x", engine.allocate({ElementType::f32, {2, 1}})), "[2, 1]"));
    EXPECT_TRUE(fails_with(bind("x", Engine().allocate({ElementType::f32, {2}})), "engine"));
    EXPECT_TRUE(fails_with(bind("y", engine.allocate({ElementType::f32, {2}})), "'y'"));
    EXPECT_TRUE(is_close(run(program, network, {}).at("result"), pair_of(3, 6)));
}

TEST_F(Networks, ExecuteReturnsBeforeItsDependenciesAreMet) {
    const Memory input = engine.upload(pair_of(0, 0));
    const Event gate = engine.create_user_event();
    network.set_input("x", input);
    const Event done = network.execute({gate});
    EXPECT_FALSE(done.is_complete());
    input.write(pair_of(1, 3));
    gate.signal();
    done.wait();
    EXPECT_TRUE(done.is_complete());
    EXPECT_TRUE(is_close(network.output("result").read(), pair_of(3, 6)));
}

TEST_F(Networks, AnyNamedNodeCanBeAnOutput) {
    const Program inner(engine, small_topology(), {.outputs = {"sum", "x"}});
    Network instance(inner);
    const Tensors outputs = run(inner, instance, {{"x", pair_of(1, 3)}});
    EXPECT_EQ(outputs.size(), 2U);
    EXPECT_TRUE(is_close(outputs.at("sum"), pair_of(2, 4)));
    EXPECT_TRUE(is_close(outputs.at("x"), pair_of(1, 3)));
    EXPECT_TRUE(fails_with([&] { Program(engine, small_topology(), {.outputs = {"ghost"}}); }, "'ghost'"));
}

TEST_F(Networks, AnOutputGoesToTheCallersMemory) {
    const Memory target = engine.allocate({ElementType::f32, {2}});
    network.set_output("result", target);
    run(program, network, {{"x", pair_of(1, 3)}});
    EXPECT_TRUE(is_close(target.read(), pair_of(3, 6)));
}

TEST_F(Networks, TwoOfOneProgramKeepTheirOwnOutputs) {
    Network other(program);
    network.set_input("x", engine.upload(pair_of(1, 3)));
    other.set_input("x", engine.upload(pair_of(-1, 5)));
    for (const Event& done : {network.execute(), other.execute()}) done.wait();
    EXPECT_TRUE(is_close(network.output("result").read(), pair_of(3, 6)));
    EXPECT_TRUE(is_close(other.output("result").read(), pair_of(0, 9)));
}

TEST_F(Networks, ThousandsOfRunsAllocateNothing) {
    run(program, network, {{"x", pair_of(1, 3)}});
    const EngineStatistics before = engine.statistics();
    for (int count = 0; count < 3000; ++count) network.execute();
    network.execute().wait();
    EXPECT_EQ(engine.statistics().allocated_bytes, before.allocated_bytes);
    EXPECT_EQ(engine.statistics().builds, before.builds);
}

TEST_F(Networks, UnknownOptionsAreNamed) {
    const auto compile = [&](const CompileOptions& options) {
        return [=, this] { Program(engine, small_topology(), options); };
    };
    EXPECT_TRUE(fails_with(compile({.disabled_optimizations = {"fuze"}}), "fuze"));
    EXPECT_TRUE(fails_with(compile({.forced_kernels = {"fastest"}}), "fastest"));
    EXPECT_TRUE(fails_with(compile({.shapes = {{"x", {3}}}}), "'x'"));
}

TEST(Programs, AnOutputCanBeFedBack) {
    // A transposition in place would read elements that it has already overwritten.
    Graph graph;
    const Value state = graph.topology.add("state", Input{.shape = {2, 2}});
    graph.check("next", graph.apply(Function::add, {graph.add(Permute{{1, 0}}, {state}), graph.scalar(10)}));
    Network network(Program(test_engine(), graph.topology, {.poison_memory = true}));
    network.set_input("state", test_engine().upload(Tensor({2, 2}, {1, 2, 3, 4})));
    for (int step = 0; step < 4; ++step) {
        network.execute();
        network.set_input("state", network.output("next"));
    }
    network.execute().wait();
    EXPECT_TRUE(is_close(network.output("next").read(), Tensor({2, 2}, {51, 53, 52, 54})));
}

TEST(Programs, InputsMustAgreeOnTheirSymbols) {
    Graph graph;
    const Shape shape{Dimension::symbol("length")};
    graph.check("sum", graph.apply(Function::add, {graph.input(shape), graph.input(shape)}));
    const Program program(test_engine(), graph.topology);
    Network network(program);
    const Tensors unequal{{"input_0", pair_of(1, 2)}, {"input_1", Tensor({3}, {1, 2, 3})}};
    EXPECT_TRUE(fails_with([&] { run(program, network, unequal); }, "length"));
    EXPECT_TRUE(is_close(run(program, network, {{"input_1", pair_of(3, 4)}}).at("sum"), pair_of(4, 6)));
}

TEST(Programs, AGuardIsCheckedWhenShapesAreBound) {
    Graph graph;
    const Value line = graph.input({1, 1, Dimension::symbol("length")});
    graph.check("pooled", graph.add(Pooling{.kernel = {3}}, {line}));
    const Program program(test_engine(), graph.topology);
    Network network(program);
    EXPECT_TRUE(fails_with([&] { run(program, network, graph.feed({{"length", 2}}, 0)); }, "larger than"));
}

/// Three residual blocks and a classifier.
Graph residual_network(const Dimension& batch) {
    Graph graph;
    Value image = graph.convolve(graph.input({batch, 3, 32, 32}), {16, 3, 3, 3}, {square_window(1, 2)});
    for (int block = 0; block < 3; ++block) {
        const Value inner =
            graph.apply(Function::relu, {graph.convolve(image, {16, 16, 3, 3}, {square_window(1)})});
        const Value outer = graph.convolve(inner, {16, 16, 3, 3}, {square_window(1)});
        image = graph.apply(Function::relu, {graph.apply(Function::add, {outer, image})});
    }
    const Value pooled = graph.add(Reduce{Reduction::mean, {2, 3}, false}, {image});
    graph.check("scores", graph.add(FullyConnected{}, {pooled, graph.weights({10, 16})}));
    return graph;
}

TEST(Programs, OneProgramRunsEveryBatchInASmallArena) {
    const Graph graph = residual_network(Dimension::symbol("batch"));
    const Program program(test_engine(), graph.topology, {.poison_memory = true});
    const Program plain(test_engine(), graph.topology, plain_options());
    Network network(program);
    Network reference(plain);
    const std::int64_t builds = test_engine().statistics().builds;
    for (const std::int64_t batch : {1, 3, 8, 1}) {
        const Tensors inputs = graph.feed({{"batch", batch}}, batch);
        EXPECT_TRUE(
            is_close(run(program, network, inputs).at("scores"), run(plain, reference, inputs).at("scores")));
        EXPECT_GE(network.arena().live_bytes, 2 * batch * 16 * 16 * 16 * 4);
        EXPECT_LE(network.arena().bytes, network.arena().live_bytes * 115 / 100);
    }
    EXPECT_EQ(test_engine().statistics().builds, builds);
    EXPECT_LE(program.launch_count(), 10U);  // Seven convolutions, the mean, the classifier and a reorder.
}

TEST(Programs, ADecimalCommaStaysOutOfKernels) {
    struct Comma : std::numpunct<char> {
        char do_decimal_point() const override { return ','; }
    };
    Graph graph;
    const Value padded = graph.add(Pad{{1}, {10}, 0.25F}, {graph.given(pair_of(1, 2))});
    graph.check("sum", graph.add(Reduce{.axes = {0}},
                                 {graph.apply(Function::multiply, {padded, graph.scalar(2.5F)})}));
    const auto restore = [](const std::locale* before) { std::locale::global(*before); };
    const std::locale before = std::locale::global(std::locale(std::locale::classic(), new Comma));
    const std::unique_ptr<const std::locale, decltype(restore)> restorer(&before);
    const Program program(test_engine(), graph.topology);
    Network network(program);
    EXPECT_TRUE(
        is_close(run(program, network, graph.feed({}, 0)).at("sum"), Tensor({1}, std::vector{14.375F})));
}

}  // namespace
}  // namespace clarion::testing
