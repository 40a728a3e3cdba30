// Schedules that are fitted to a range of sizes. On a CPU, the engine poses as a GPU.

#include "runner.hpp"
#include "runtime/network.hpp"

namespace clarion::testing {
namespace {

/// Convolutions of several depths, with a branch, so that a megakernel has tensors that take turns in
/// buffers.
Graph small_classifier() {
    Graph graph;
    const Value image =
        graph.input({Dimension::symbol("batch"), 8, Dimension::symbol("height"), Dimension::symbol("width")});
    const Value wide = graph.convolve(image, {128, 8, 3, 3}, {.window = square_window(1, 2)});
    const Value deep = graph.convolve(wide, {128, 128, 3, 3}, {.window = square_window(1)});
    const Value sum = graph.apply(Function::add, {wide, deep});
    graph.check("scores", graph.add(Softmax{1}, {graph.convolve(sum, {16, 128, 1, 1})}));
    return graph;
}

TEST(FittedSchedules, ServeShapesNeverSeenOnceShapesVary) {
    const bool is_cpu = test_engine().impl()->device.profile().is_cpu;
    const Engine& engine = is_cpu ? emulating_engine(MatrixInstruction::wmma) : test_engine();
    if (test_engine().impl()->device.profile().max_items < 128) GTEST_SKIP() << "no GPU's tile fits";
    const Graph graph = small_classifier();
    const Program plain(test_engine(), graph.topology, plain_options());
    const Program program(engine, graph.topology, {.poison_memory = true, .pinned_shapes = 4});
    Network reference(plain), network(program);

    // Gives the first step of the schedule that ran.
    const auto check = [&](std::int64_t batch, std::int64_t height, std::int64_t width) {
        const Tensors inputs = graph.feed({{"batch", batch}, {"height", height}, {"width", width}}, 0);
        EXPECT_TRUE(is_close(run(program, network, inputs, engine).at("scores"),
                             run(plain, reference, inputs).at("scores"), 1e-4))
            << batch << " x " << height << " x " << width;
        EXPECT_EQ(program.wait_for_schedules(), 0) << "no shape has come back";
        return &network.impl().instances().front().step();
    };
    const Step* const general = &program.impl()->compiled.steps.front();
    EXPECT_EQ(check(1, 10, 12), general);
    EXPECT_EQ(check(1, 12, 10), general);
    EXPECT_EQ(check(1, 11, 12), general);

    const Step* const fitted = check(2, 6, 10);
    EXPECT_NE(fitted, general);
    if (engine.impl()->profile(true).groups_may_wait) {
        EXPECT_EQ(fitted->selected.info.kernel, "chain");
    }
    EXPECT_EQ(check(1, 3, 3), fitted) << "the nearest serves until there is a nearer one";
    EXPECT_NE(check(1, 4, 3), general);
    check(0, 9, 9);
    if (!is_cpu) check(3, 170, 150);
}

}  // namespace
}  // namespace clarion::testing
