// Memory over long runs, and the cost of large graphs. The suite Long runs only among the slow tests.

#include "compiler/compiler.hpp"
#include "compiler/memory_plan.hpp"
#include "tests/robustness/support.hpp"

#include <malloc.h>

#include <ctime>
#include <iostream>
#include <numeric>
#include <ranges>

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

/// Every step of the way out is needed again on the way back, so a third of all tensors are live at once.
template <int Nodes>
Value nested_skips(Topology& topology, Value value) {
    std::vector<Value> skipped;
    while (skipped.size() < Nodes / 3) skipped.push_back(value = topology.add("", Softmax{1}, {value}));
    for (const Value skip : std::views::reverse(skipped))
        value = topology.add("", Softmax{1}, {topology.add("", Pointwise{Function::add}, {value, skip})});
    while (value.node < Nodes) value = topology.add("", Softmax{1}, {value});
    return value;
}

TEST(Arena, KeepsHundredsOfLiveTensorsApart) {
    std::vector<Lifetime> lifetimes;
    for (std::size_t step = 0; step < 600; ++step) {
        lifetimes.push_back({512 * static_cast<std::int64_t>(1 + step % 5), step, 1200 - step});
        lifetimes.push_back({4096, 2 * step, 2 * step + 1});
    }
    const MemoryPlan plan = plan_memory(lifetimes, 1 << 18);
    for (std::size_t one = 0; one < lifetimes.size(); ++one) {
        for (std::size_t other = 0; other < lifetimes.size(); ++other) {
            const bool meet = lifetimes[one].first <= lifetimes[other].last &&
                              lifetimes[other].first <= lifetimes[one].last;
            if (one == other || !meet || plan.places[one].block != plan.places[other].block) continue;
            const std::int64_t distance = plan.places[other].offset - plan.places[one].offset;
            ASSERT_TRUE(distance < 0 || distance >= lifetimes[one].bytes) << one << " and " << other;
        }
    }
    EXPECT_LT(std::reduce(plan.blocks.begin(), plan.blocks.end()), plan.live_bytes * 1.15);
}

TEST(Long, CompilingTenTimesTheNodes) {
    for (const auto& [block, larger] : {std::pair<Block, Block>(residual_block, residual_block),
                                        {pointwise_block, pointwise_block},
                                        {nested_skips<2000>, nested_skips<20000>}}) {
        const auto [seconds, bytes] = cost_of_compiling(block, 2000);
        const auto [more_seconds, more_bytes] = cost_of_compiling(larger, 20'000);
        std::cout << seconds << " s and " << bytes << " bytes became " << more_seconds << " s and "
                  << more_bytes << " bytes\n";
        EXPECT_LT(more_bytes, 15 * bytes);
    }
}

}  // namespace
}  // namespace clarion::testing
