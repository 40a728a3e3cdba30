// Memory over long runs, and the cost of large graphs. The suite Long runs only among the slow tests.

#include "compiler/compiler.hpp"
#include "compiler/memory_plan.hpp"
#include "tests/robustness/support.hpp"

#include <malloc.h>

#include <ctime>
#include <iostream>

namespace clarion::testing {
namespace {

/// What the process has from malloc, the driver's share included.
std::int64_t heap_bytes() {
    const auto heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/// Calls `cycle` for a tenth of `count` to fill all caches, and then `count` times.
void expect_flat(const Engine& engine, int count, const std::function<void(int)>& cycle) {
    const auto usage_after = [&](int cycles) {
        for (int index = 0; index < cycles; ++index) cycle(index);
        return std::tuple(heap_bytes(), engine.statistics().allocated_bytes, live_objects());
    };
    const auto [heap, device, objects] = usage_after(count / 10);
    const auto [later_heap, later_device, later_objects] = usage_after(count);
    std::cout << "The heap grew by " << later_heap - heap << " bytes in " << count << " cycles\n";
    EXPECT_LT(later_heap - heap, 64 << 10);
    EXPECT_EQ(later_device, device);
    EXPECT_EQ(later_objects, objects);
}

void run_over_changing_shapes(int count) {
    const Engine engine = fresh_engine();
    Network network(Program(engine, classifier(Dimension::symbol("rows"))));
    std::vector<Tensor> inputs;
    for (int rows = 0; rows < 50; ++rows) inputs.push_back(noise({rows * 7 % 50, 16}));
    expect_flat(engine, count, [&](int index) {
        const Tensor& x = inputs[index % inputs.size()];
        ASSERT_EQ(run(engine, network, x).type().shape[0], x.type().shape[0]);
    });
}

void load_and_unload(int count) {
    const Engine engine = fresh_engine();
    expect_flat(engine, count, [&](int) { run(engine, Program(engine, classifier()), noise({24, 16})); });
}

TEST(Growth, RunsOverChangingShapes) { run_over_changing_shapes(2000); }
TEST(Growth, LoadingAndUnloading) { load_and_unload(50); }
TEST(Long, RunsOverChangingShapes) { run_over_changing_shapes(100'000); }
TEST(Long, LoadingAndUnloading) { load_and_unload(1000); }

using Block = Value (*)(Topology&, Value);

Value residual_block(Topology& topology, Value value) {
    const Value product =
        topology.add("", MatMul{}, {value, topology.add("", Constant{noise({16, 16}, value.node)})});
    const Value sum = topology.add("", Pointwise{Function::add},
                                   {value, topology.add("", Pointwise{Function::relu}, {product})});
    return topology.add("", Normalize{{1}}, {sum});
}

Value pointwise_block(Topology& topology, Value value) {
    for (const Function function :
         {Function::sin, Function::relu, Function::tanh, Function::negate, Function::exp})
        value = topology.add("", Pointwise{function}, {value});
    return value;
}

/// The processor's seconds for a compilation and a memory plan, and the most bytes in use after a pass.
std::pair<double, double> cost_of_compiling(Block block, int nodes) {
    Topology topology;
    Value value = topology.add("x", Input{ElementType::f32, {24, 16}});
    while (value.node < nodes) value = block(topology, value);
    topology.add_output("y", value);

    const std::int64_t before = heap_bytes();
    std::int64_t peak = 0;
    const std::clock_t start = std::clock();
    const CompiledProgram program =
        compile(topology, {}, {}, [&](auto, const auto&) { peak = std::max(peak, heap_bytes()); });
    plan_memory(arena_lifetimes(program, {}), 1 << 30);
    return {static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC,
            std::max(peak, heap_bytes()) - before};
}

TEST(Long, CompilingTenTimesTheNodes) {
    for (const Block block : {residual_block, pointwise_block}) {
        const auto [seconds, bytes] = cost_of_compiling(block, 2000);
        const auto [more_seconds, more_bytes] = cost_of_compiling(block, 20'000);
        std::cout << seconds << " s and " << bytes << " bytes became " << more_seconds << " s and "
                  << more_bytes << " bytes\n";
        EXPECT_LT(more_bytes, 15 * bytes);
    }
}

}  // namespace
}  // namespace clarion::testing
