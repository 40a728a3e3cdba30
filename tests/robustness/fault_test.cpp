// A driver that fails, refuses kernels, or has a small device.

#include "runtime/engine.hpp"
#include "tests/robustness/support.hpp"

#include <algorithm>
#include <array>
#include <thread>

namespace clarion::testing {
namespace {

const Tensor input = noise({24, 16});

const Tensor& expected() {
    static const Tensor result = [] {
        const Engine engine = fresh_engine();
        return run(engine, Program(engine, classifier()), input);
    }();
    return result;
}

/// Whatever a fault lets come into being is kept, and must work once the fault is over.
class Client {
public:
    explicit Client(QueueMode queue) : queue_(queue) {}

    double error() {
        if (!engine_) engine_ = fresh_engine();
        if (!program_) program_.emplace(*engine_, classifier(), CompileOptions{.queue = queue_});
        if (!network_) network_.emplace(*program_);
        return relative_error(run(*engine_, *network_, input), expected());
    }

private:
    QueueMode queue_;
    std::optional<Engine> engine_;
    std::optional<Program> program_;
    std::optional<Network> network_;
};

void fail_each(Call kind, ErrorCode code, QueueMode queue = QueueMode::in_order) {
    expected();
    int errors = 0;
    for (int passes = 0;; ++passes) {
        SCOPED_TRACE(passes);
        ASSERT_EQ(live_objects(), 0);
        Mischief mischief;
        mischief.fail(kind, passes);
        Client client(queue);
        try {
            EXPECT_LT(client.error(), 1e-5);
        } catch (const Error& error) {
            EXPECT_EQ(error.code(), code) << error.what();
            EXPECT_LT(client.error(), 1e-5);
            ++errors;
        }
        if (!mischief.has_failed()) break;
    }
    EXPECT_EQ(errors > 0, kind != Call::build) << "only a build is tried again";
}

TEST(Faults, EachAllocation) { fail_each(Call::allocation, ErrorCode::out_of_memory); }
TEST(Faults, EachCreation) { fail_each(Call::creation, ErrorCode::out_of_memory); }
TEST(Faults, EachBuild) { fail_each(Call::build, ErrorCode::build_failed); }
TEST(Faults, EachEnqueue) { fail_each(Call::enqueue, ErrorCode::device_failed); }
TEST(Faults, EachEnqueueOutOfOrder) {
    fail_each(Call::enqueue, ErrorCode::device_failed, QueueMode::out_of_order);
}
TEST(Faults, EachWait) { fail_each(Call::wait, ErrorCode::device_failed); }

TEST(Faults, HandlesGoInAnyOrderWhileARunWaits) {
    expected();
    {
        const Engine engine = fresh_engine();
        const Program keeps_kernels_built(engine, classifier());
        std::array<std::size_t, 4> order{0, 1, 2, 3};
        do {
            auto program = std::make_shared<Program>(engine, classifier());
            auto network = std::make_shared<Network>(*program);
            auto memory = std::make_shared<Memory>(engine.upload(input));
            network->set_input("x", *memory);
            const Event start = engine.create_user_event();
            const Event done = network->execute({start});
            const Memory output = network->output("y");
            std::array<std::shared_ptr<void>, 4> handles{std::move(program),
                                                         std::move(network),
                                                         std::move(memory),
                                                         {nullptr, [&](void*) { start.signal(); }}};
            for (const std::size_t index : order) handles[index].reset();
            done.wait();
            EXPECT_LT(relative_error(output.read(), expected()), 1e-5);
        } while (std::ranges::next_permutation(order).found);
    }
    EXPECT_EQ(live_objects(), 0);
}

TEST(Faults, ARusticlThatMiscompilesIsRefused) {
    Mischief mischief;
    mischief.platform = "rusticl";
    mischief.edit_source = [](std::string& source) {
        source.replace(source.find("rows[i] ="), 7, "rows[4]");
    };
    EXPECT_TRUE(fails_with([] { fresh_engine(); }, "cannot be used: its compiler gets functions"));
}

TEST(Long, AFillAbove2GiBReachesEveryByte) {
    const Engine engine = fresh_engine();
    const Memory memory = engine.allocate({ElementType::u8, {(std::int64_t{2} << 30) + 21}});
    const DeviceBuffer& buffer = memory.impl().buffer;
    engine.impl()->transfers.fill(buffer, std::byte{7});
    const std::shared_ptr<std::byte> bytes = memory.lock();
    EXPECT_EQ(std::count(bytes.get(), bytes.get() + buffer.bytes, std::byte{7}), buffer.bytes);
}

TEST(Threads, AnEndlessLoopCanBeCancelled) {
    Topology topology;
    const Value x = topology.add("x", Input{ElementType::boolean, {}});
    const Value goes_on = topology.add("", LoopVariable{}, {x});
    topology.add_output("y", topology.add("loop", Loop{}, {goes_on, goes_on}));
    const Engine engine = fresh_engine();
    Network network(Program(engine, topology));
    const auto truth = [](int value) {
        return Tensor::of_integers({}, {value}).convert(ElementType::boolean);
    };
    {
        const std::jthread canceller([&](const std::stop_token& token) {
            for (; !token.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(20)))
                network.cancel();
        });
        EXPECT_TRUE(
            fails_with([&] { run(engine, network, truth(1)); }, "node 'loop': the run was cancelled"));
    }
    EXPECT_EQ(run(engine, network, truth(0)).to_integers(), Integers{0});
}

TEST(Threads, ShareAnEngineAndAProgram) {
    expected();
    const Engine engine = fresh_engine();
    const Topology topology = classifier(Dimension::symbol("rows"));
    const Program shared(engine, topology);
    const auto work = [&](bool shares) {
        Network network(shares ? shared : Program(engine, topology, {.shapes = {{"x", {24, 16}}}}));
        for (int rows = 1; rows < 20; ++rows) {
            if (shares) run(engine, network, noise({rows, 16}));
            EXPECT_LT(relative_error(run(engine, network, input), expected()), 1e-5);
        }
    };
    std::vector<std::jthread> threads;
    for (const bool shares : {true, true, false, false}) threads.emplace_back(work, shares);
}

auto breaks(const std::string& family) {
    return [=](std::string& source) {
        edit_kernels(source, family, "", "get_group_id(0), scratch", "no_such_name");
    };
}

NodeInfo node_of(const Program& program, const std::string& name) {
    const std::vector<NodeInfo> nodes = program.nodes();
    return *std::ranges::find(nodes, name, &NodeInfo::name);
}

TEST(Fallback, AKernelThatFailsToBuildGivesWayWithAWarning) {
    expected();
    std::vector<std::string> warnings;
    const Engine engine = fresh_engine(&warnings);
    const std::string best = node_of(Program(fresh_engine(), classifier()), "product").kernel;
    Mischief mischief;
    mischief.edit_source = breaks(best);

    const Program program(engine, classifier());
    EXPECT_EQ(node_of(program, "product").declined.at(best), "the driver refused it");
    EXPECT_LT(relative_error(run(engine, program, input), expected()), 1e-5);
    ASSERT_EQ(warnings.size(), 1);
    EXPECT_TRUE(warnings[0].starts_with("node 'product': ") && warnings[0].ends_with("without " + best))
        << warnings[0];

    EXPECT_TRUE(fails_with([&] { Program(engine, classifier(), {.forced_kernels = {best}}); }, "refused"));
}

TEST(Fallback, TheLastKernelFailsWithItsNodeAndLog) {
    Mischief mischief;
    mischief.edit_source = breaks("contraction");
    try {
        const Program program(fresh_engine(), classifier());
        FAIL();
    } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::build_failed);
        EXPECT_EQ(error.node(), "product");
        EXPECT_NE(error.log().find("no_such_name"), std::string::npos) << error.log();
    }
}

TEST(Fallback, KernelsWithALowerLimitThanTheDeviceGetSmallerGroups) {
    expected();
    Mischief mischief;
    mischief.device = {.items = 256};
    mischief.kernel_items = 24;
    std::vector<std::string> warnings;
    const Engine engine = fresh_engine(&warnings);
    EXPECT_LT(relative_error(run(engine, Program(engine, classifier()), input), expected()), 1e-5);
    ASSERT_EQ(warnings.size(), 1);
    EXPECT_TRUE(warnings[0].ends_with("with work-groups of at most 16 items")) << warnings[0];
}

TEST(SmallDevices, KernelsKeepToTheLimits) {
    Topology topology;
    const auto weights = [&](const Shape& shape) { return topology.add("", Constant{noise(shape, 1, 0.2)}); };
    Value value = topology.add("x", Input{ElementType::f32, {1, 8, 24, 24}});
    value = topology.add("", Convolution{}, {value, weights({136, 8, 3, 3})});
    value = topology.add("", Convolution{.groups = 136}, {value, weights({136, 1, 3, 3})});
    value = topology.add("", Normalize{{2, 3}}, {value});
    value = topology.add("", Reshape{{1, 136, 400}}, {value});
    value = topology.add("", Attention{0.01F}, {value, value, value});
    topology.add_output("y", topology.add("", Reduce{Reduction::max, {1}}, {value}));
    const Tensor image = noise({1, 8, 24, 24});
    const Engine whole = fresh_engine();
    const Tensor reference = run(whole, Program(whole, topology), image);

    for (const std::size_t items : {64, 256}) {
        Mischief mischief;
        mischief.device = {.items = items};
        std::vector<std::string> warnings;
        const Engine engine = fresh_engine(&warnings);
        EXPECT_LT(relative_error(run(engine, Program(engine, topology), image), reference), 1e-4) << items;
        EXPECT_EQ(warnings, std::vector<std::string>());
    }
}

/// Sums `count` tensors of a mebibyte each, which are all live at once.
Topology wide_sum(int count, ElementType element = ElementType::f32) {
    Topology topology;
    std::vector<Value> values{topology.add("x", Input{element, {16384, 16}})};
    for (int index = 0; index < count; ++index)
        values.push_back(topology.add("", Cumulate{.axis = 1}, {values.back()}));
    Value sum = values.back();
    for (int index = count - 1; index > 0; --index)
        sum = topology.add("", Pointwise{Function::add}, {sum, values[index]});
    topology.add_output("y", sum);
    return topology;
}

TEST(SmallDevices, AnArenaSpansSeveralAllocations) {
    const Tensor x = noise({16384, 16});
    const Engine whole = fresh_engine();
    const Tensor reference = run(whole, Program(whole, wide_sum(10)), x);
    Mischief mischief;
    mischief.device = {.allocation_bytes = 4 << 20};
    const Engine engine = fresh_engine();
    Network network(Program(engine, wide_sum(10)));
    EXPECT_LT(relative_error(run(engine, network, x), reference), 1e-5);
    EXPECT_GT(network.arena().bytes, 8 << 20);
}

TEST(SmallDevices, WhatDoesNotFitSaysWhatItNeedsAndWhatThereIs) {
    Mischief mischief;
    mischief.device = {.allocation_bytes = 4 << 20, .memory_bytes = 6 << 20};
    const Engine engine = fresh_engine();
    const Program program(engine, wide_sum(10));
    for (const char* text : {"bytes are needed for the intermediate tensors", "has 6291456"})
        EXPECT_TRUE(fails_with([&] { run(engine, program, noise({16384, 16})); }, text));
    EXPECT_TRUE(fails_with([&] { engine.allocate({ElementType::u8, {5 << 20}}); },
                           "5242880 bytes are needed in one piece"));

    Topology heavy;
    Value value = heavy.add("x", Input{ElementType::f32, {1, 512}});
    for (int layer = 0; layer < 8; ++layer)
        value = heavy.add("", MatMul{}, {value, heavy.add("", Constant{noise({512, 512}, layer)})});
    heavy.add_output("y", value);
    EXPECT_TRUE(fails_with([&] { Program(engine, heavy); }, "bytes are needed for the weights"));

    EXPECT_TRUE(fails_with([&] { Program(engine, wide_sum(1, ElementType::f64)); }, "f64"));
}

}  // namespace
}  // namespace clarion::testing
