// What a CPU device would forgive, or results would not show: which calls reach the driver.

#include "branches.hpp"
#include "core/utility.hpp"
#include "runtime/network.hpp"
#include "spy.hpp"
#include "tests/support/errors.hpp"

#include <clarion/opencl.hpp>

#include <numeric>
#include <thread>

namespace clarion::testing {
namespace {

// The places of some arguments.
constexpr std::size_t launch_queue = 0;
constexpr std::size_t launch_wait_count = 6;
constexpr std::size_t launch_event = 8;
constexpr std::size_t copy_target = 2;
constexpr std::size_t copy_source = 3;
constexpr std::size_t copy_bytes = 4;
constexpr std::size_t buffer_flags = 1;
constexpr std::size_t read_target = 5;

using Numbers = std::vector<std::uintptr_t>;

Numbers arguments_of(const std::vector<Call>& calls, std::string_view function, std::size_t place) {
    Numbers numbers;
    for (const Call& call : calls)
        if (call.function == function) numbers.push_back(call.arguments[place]);
    return numbers;
}

std::vector<Call> calls_of_second_run(QueueMode queue) {
    const Engine engine;
    Network network{Program(engine, branches(), {.queue = queue, .disabled_optimizations = {"chain"}})};
    network.set_input("x", engine.upload(Tensor({4}, branches_input)));
    network.execute().wait();
    take_calls();
    network.execute().wait();
    return take_calls();
}

TEST(Calls, ARepeatedRunIsItsLaunchesAndOneEvent) {
    const std::vector<Call> calls = calls_of_second_run(QueueMode::in_order);
    const Numbers events = arguments_of(calls, "clEnqueueNDRangeKernel", launch_event);
    EXPECT_EQ(calls.size(), 4);
    EXPECT_EQ(map(events, [](std::uintptr_t event) { return event != 0; }),
              (std::vector{false, false, false, true}));
}

TEST(Calls, BranchesGoToQueuesOfTheirOwn) {
    const Numbers queues =
        arguments_of(calls_of_second_run(QueueMode::multi), "clEnqueueNDRangeKernel", launch_queue);
    EXPECT_EQ(std::set(queues.begin(), queues.end()).size(), 3);
}

TEST(Calls, OutOfOrderEachLaunchWaitsForWhatItReads) {
    EXPECT_EQ(arguments_of(calls_of_second_run(QueueMode::out_of_order), "clEnqueueNDRangeKernel",
                           launch_wait_count),
              (Numbers{0, 0, 0, 3}));
}

TEST(Calls, ALongTransferPassesThroughPinnedMemory) {
    const Engine engine;
    std::vector<float> values(1'500'001);
    std::iota(values.begin(), values.end(), 0);
    take_calls();
    const Memory memory = engine.upload(Tensor({std::ssize(values)}, values));
    std::vector<float> copy(values.size());
    memory.read(std::as_writable_bytes(std::span(copy)));
    EXPECT_TRUE(copy == values);

    const std::vector<Call> calls = take_calls();
    EXPECT_EQ(arguments_of(calls, "clCreateBuffer", buffer_flags),
              (Numbers{CL_MEM_READ_WRITE, CL_MEM_ALLOC_HOST_PTR}));
    const Numbers targets = arguments_of(calls, "clEnqueueReadBuffer", read_target);
    EXPECT_EQ(targets.size(), 3);
    EXPECT_FALSE(contains(targets, reinterpret_cast<std::uintptr_t>(copy.data())));
}

TEST(Calls, OnlyTheDriverReachesDeviceUsm) {
    if (!contains(Engine().device().memory_kinds, MemoryKind::device_usm))
        GTEST_SKIP() << "the device has no USM";
    const Engine engine({.memory = MemoryKind::device_usm});
    Topology topology;
    const Value weights = topology.add("", Constant{Tensor({4}, branches_input)});
    topology.add_output("y", topology.add("", Pointwise{Function::add},
                                          {topology.add("x", Input{ElementType::f32, {4}}), weights}));
    take_calls();
    const Program program(engine, topology);
    EXPECT_EQ(arguments_of(take_calls(), "clEnqueueMemcpyINTEL", copy_bytes), Numbers{16});

    const Memory input = engine.upload(Tensor({4}, branches_input), MemoryKind::device_usm);
    const Numbers address{reinterpret_cast<std::uintptr_t>(opencl::pointer_of(input))};
    EXPECT_EQ(arguments_of(take_calls(), "clEnqueueMemcpyINTEL", copy_target), address);
    EXPECT_EQ(input.read().to_floats(), branches_input);
    EXPECT_EQ(arguments_of(take_calls(), "clEnqueueMemcpyINTEL", copy_source), address);
    EXPECT_TRUE(fails_with([&] { input.lock(); }, "cannot lock device_usm"));

    Network network(program);
    network.set_input("x", input);
    network.run();
    EXPECT_TRUE(arguments_of(take_calls(), "clCreateBuffer", buffer_flags).empty());
    EXPECT_EQ(network.output("y").kind(), MemoryKind::shared_usm);
    EXPECT_EQ(network.output("y").read().to_floats(), (std::vector<float>{2, 4, 6, -8}));
}

TEST(Faults, ReleasingANetworkRightAfterItsRunStopsNoLaterOne) {
    const Engine engine;
    const Program program(engine, branches(), {.queue = QueueMode::out_of_order});
    const Memory input = engine.upload(Tensor({4}, branches_input));
    const Memory output = engine.upload(Tensor({3}, std::vector<float>(3)));
    for (int cycle = 0; cycle < 2000; ++cycle) {
        Network network(program);
        network.set_input("x", input);
        network.set_output("y", output);
        network.execute().wait();
    }
    EXPECT_EQ(output.read().to_floats(), branches_output);
}

/// No kernel for a CPU waits, so the test gives a program the flag, holds back its run, and sets the flag.
TEST(Faults, AWaitThatTimedOutIsReported) {
    const Engine engine;
    const Target target = target_of(engine.impl(), {});
    CompiledProgram compiled = compile(branches(), target, {});
    const Reference flag = compiled.fault_flag();
    const auto program =
        std::make_shared<Program::Impl>(engine.impl(), target.device, compiled, CompileOptions());
    Network network(std::make_unique<Network::Impl>(program));
    network.set_input("x", engine.upload(Tensor({4}, branches_input)));
    const auto run_slowly = [&](std::uint32_t fault) {
        const Event gate = engine.create_user_event();
        const Event done = network.execute({gate});
        engine.impl()->transfers.write(network.impl().locations()[flag.buffer].memory, flag.offset,
                                       std::as_bytes(std::span(&fault, 1)));
        std::this_thread::sleep_for(std::chrono::milliseconds(250));
        gate.signal();
        return done;
    };
    run_slowly(0).wait();
    EXPECT_EQ(network.output("y").read().to_floats(), branches_output);

    const Event failed = run_slowly(1);
    EXPECT_TRUE(fails_with([&] { failed.wait(); }, "timed out"));
    EXPECT_TRUE(fails_with([&] { failed.is_complete(); }, "timed out"));
    EXPECT_TRUE(fails_with([&] { network.output("y").read(); }, "timed out"));
    EXPECT_TRUE(fails_with([&] { network.execute().wait(); }, "make a new network"));

    Network next(std::make_unique<Network::Impl>(program));
    next.set_input("x", engine.upload(Tensor({4}, branches_input)));
    next.run();
    EXPECT_EQ(next.output("y").read().to_floats(), branches_output);
}

}  // namespace
}  // namespace clarion::testing
