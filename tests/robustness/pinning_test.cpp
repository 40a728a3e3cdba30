// Schedules that are built in the background.

#include "tests/robustness/support.hpp"

#include <array>
#include <cmath>
#include <future>
#include <thread>

namespace clarion::testing {
namespace {

const Topology any_rows = classifier(Dimension::symbol("rows"));
constexpr int runs_for_a_schedule = 3;

/// Runs a network, and checks its results.
class Client {
public:
    explicit Client(const Program& program) : network_(program) {}

    void run(std::int64_t rows, int times = 1) {
        const Tensor x = noise({rows, 16}, rows);
        for (int time = 0; time < times; ++time) {
            network_.write_input("x", x.type(), x.bytes());
            network_.execute();
            std::vector<float> y(rows * 32);
            network_.read_output("y", std::as_writable_bytes(std::span(y)));
            EXPECT_LT(relative_error(Tensor({rows, 32}, y), expected(x)), 1e-5) << rows;
        }
    }

private:
    static Tensor expected(const Tensor& x) {
        const std::vector<float> data = x.to_floats();
        const std::vector<float> weights = noise({16, 32}, 1).to_floats();
        std::vector<float> y(data.size() * 2);
        for (std::size_t row = 0; row < data.size() / 16; ++row) {
            const std::span<float> shares = std::span(y).subspan(row * 32, 32);
            float sum = 0;
            for (std::size_t column = 0; column < 32; ++column) {
                for (std::size_t depth = 0; depth < 16; ++depth)
                    shares[column] += data[row * 16 + depth] * weights[depth * 32 + column];
                sum += shares[column] = std::exp(shares[column]);
            }
            for (float& share : shares) share /= sum;
        }
        return {{x.type().shape[0], 32}, y};
    }

    Network network_;
};

/// Stops the next build inside the driver, until it is let go.
class HeldBuild {
public:
    HeldBuild() {
        mischief_.edit_source = [this](std::string&) {
            if (is_taken_.exchange(true)) return;
            started_.set_value();
            released_.get_future().wait();
        };
    }

    void wait_for_it() { started_.get_future().wait(); }
    void let_go() { released_.set_value(); }

private:
    std::atomic<bool> is_taken_ = false;
    std::promise<void> started_;
    std::promise<void> released_;
    Mischief mischief_;
};

void wait_until_all_is_released() {
    for (int turn = 0; turn < 6000 && live_objects() > 0; ++turn)
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    EXPECT_EQ(live_objects(), 0);
}

TEST(Threads, OnlyShapesThatComeBackArePinnedAndTheRarestMakesWay) {
    {
        const Engine engine = fresh_engine();
        const Program program(engine, any_rows, {.pinned_shapes = 2});
        const std::int64_t first_builds = engine.statistics().builds;
        Client client(program);
        for (const std::int64_t rows : {9, 8, 7, 9}) client.run(rows);
        EXPECT_EQ(program.wait_for_schedules(), 0);
        EXPECT_EQ(engine.statistics().builds, first_builds);

        for (const std::int64_t rows : {1, 2, 3}) {
            client.run(rows, runs_for_a_schedule);
            EXPECT_EQ(program.wait_for_schedules(), std::min<std::int64_t>(rows, 2));
        }
        const std::int64_t builds = engine.statistics().builds;
        client.run(3, 30);
        EXPECT_EQ(program.wait_for_schedules(), 2);
        EXPECT_GT(engine.statistics().builds, builds);
        for (const std::int64_t rows : {1, 2, 3, 9, 3, 2, 1}) client.run(rows);
    }
    wait_until_all_is_released();
}

TEST(Threads, RunsAndOtherBuildsGoOnDuringABuildInTheBackground) {
    {
        const Engine engine = fresh_engine();
        const Program program(engine, any_rows, {.pinned_shapes = 1});
        HeldBuild build;
        Client(program).run(5, runs_for_a_schedule);
        build.wait_for_it();
        Client(program).run(6);
        Client(Program(engine, classifier(24))).run(24);

        const auto serve = [&] { Client(program).run(5, 50); };
        const std::array servers{std::jthread(serve), std::jthread(serve)};
        build.let_go();
        EXPECT_EQ(program.wait_for_schedules(), 1);
        serve();
    }
    wait_until_all_is_released();
}

TEST(Threads, AProgramCanBeReleasedDuringABuildInTheBackground) {
    std::optional<Engine> engine = fresh_engine();
    std::optional<Program> program(std::in_place, *engine, any_rows, CompileOptions{.pinned_shapes = 1});
    HeldBuild build;
    Client(*program).run(5, runs_for_a_schedule);
    build.wait_for_it();
    program.reset();
    EXPECT_EQ(engine->statistics().allocated_bytes, 0);
    engine.reset();
    build.let_go();
    wait_until_all_is_released();
}

TEST(Threads, AFailedBuildInTheBackgroundIsOnlyAWarning) {
    std::vector<std::string> warnings;
    {
        const Program program(fresh_engine(&warnings), any_rows, {.pinned_shapes = 1});
        Mischief mischief;
        mischief.edit_source = [](std::string& source) { source += "no such thing"; };
        Client client(program);
        for (int round = 0; round < 2; ++round) {
            client.run(5, runs_for_a_schedule);
            EXPECT_EQ(program.wait_for_schedules(), 0);
        }
    }
    wait_until_all_is_released();
    ASSERT_EQ(warnings.size(), 1);
    EXPECT_TRUE(warnings[0].ends_with("going on without a schedule for rows = 5")) << warnings[0];
}

}  // namespace
}  // namespace clarion::testing
