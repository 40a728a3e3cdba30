#include "measure/sampling.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace clarion {
namespace {

/// Runs that take given times in turn, on a clock that nothing else moves.
struct FakeDevice {
    std::vector<double> times;
    /// What each trial spends outside its timed part.
    double overhead = 0;
    double now = 0;
    std::size_t runs = 0;
    std::vector<std::int64_t> batches;

    double run(std::int64_t count) {
        batches.push_back(count);
        double seconds = 0;
        while (count-- > 0) seconds += times[runs++ % times.size()];
        now += overhead + seconds;
        return seconds;
    }

    Measurement singly(const StoppingRules& rules) {
        return measure([this] { return run(1); }, rules, [this] { return now; });
    }

    Measurement in_batches(std::int64_t largest, const StoppingRules& rules) {
        return measure_batches([this](std::int64_t count) { return run(count); }, largest, rules,
                               [this] { return now; });
    }
};

TEST(Samples, AgreeWithNumPy) {
    Samples samples;
    for (const double value : {9, 2, 4, 4, 5, 7, 4, 5}) samples.add(value);
    EXPECT_EQ(samples.count(), 8);
    EXPECT_DOUBLE_EQ(samples.mean(), 5);
    EXPECT_DOUBLE_EQ(*samples.noise(), 2.138089935299395 / 5);
    EXPECT_EQ(samples.minimum(), 2);
    EXPECT_EQ(samples.median(), 4.5);
    EXPECT_DOUBLE_EQ(samples.percentile(0.9), 7.6);
    EXPECT_EQ(samples.maximum(), 9);
}

TEST(Samples, TooFewHaveNoNoiseAndNoneHaveNoMedian) {
    Samples samples;
    EXPECT_ANY_THROW(samples.median());
    for (int count = 0; count < 4; ++count) samples.add(0);
    EXPECT_FALSE(samples.noise());
    samples.add(0);
    EXPECT_EQ(samples.noise(), 0);
}

TEST(Sampling, TakesTheFewestSamplesAndLeavesOutTheWarmUp) {
    FakeDevice device{.times = {100, 1, 1, 1, 1, 1, 1, 1}};
    const Measurement result = device.singly({.min_samples = 7, .min_seconds = 0, .timeout_seconds = 1000});
    EXPECT_EQ(result.stop, Stop::converged);
    EXPECT_EQ(result.samples.count(), 7);
    EXPECT_EQ(result.samples.maximum(), 1);
}

TEST(Sampling, TheLeastTimeCountsOnlyTheTimedPart) {
    FakeDevice device{.times = {0.125}, .overhead = 0.25};
    EXPECT_EQ(device.singly({.min_seconds = 4, .timeout_seconds = 1000}).samples.count(), 32);
}

TEST(Sampling, GoesOnUntilTheNoiseIsLowEnough) {
    // One outlier of 2 among n samples of 1 gives a noise of sqrt(n) / (n + 1), which passes 0.2 at n = 23.
    FakeDevice device{.times = std::vector<double>(100, 1)};
    device.times[1] = 2;
    const Measurement result = device.singly({.max_noise = 0.2, .timeout_seconds = 1000});
    EXPECT_EQ(result.stop, Stop::converged);
    EXPECT_EQ(result.samples.count(), 23);
}

TEST(Sampling, AnyNoiseAllowsFewerSamplesThanNoiseNeeds) {
    FakeDevice device{.times = {1, 2}};
    EXPECT_EQ(device.singly({.min_samples = 2, .max_noise = INFINITY}).samples.count(), 2);
}

TEST(Sampling, GivesUpOnNoiseThatDoesNotFall) {
    FakeDevice device{.times = {1, 2}};
    const Measurement result = device.singly({.timeout_seconds = 1000});
    EXPECT_EQ(result.stop, Stop::noise_settled);
    EXPECT_LT(result.samples.count(), 100);
    EXPECT_NEAR(*result.samples.noise(), 1.0 / 3, 0.01);
}

TEST(Sampling, TheTimeoutOverridesEveryOtherRuleButLeavesOneSample) {
    FakeDevice device{.times = {0.5}, .overhead = 1.5};
    const Measurement result = device.singly({.min_samples = 100, .timeout_seconds = 8});
    EXPECT_EQ(result.stop, Stop::timed_out);
    EXPECT_EQ(result.samples.count(), 4);
    EXPECT_EQ(device.singly({.timeout_seconds = 0}).samples.count(), 1);
}

TEST(Sampling, RunOnceDoesNotWarmUp) {
    FakeDevice device{.times = {3, 1}};
    const Measurement result = device.in_batches(100, {.run_once = true});
    EXPECT_EQ(result.stop, Stop::ran_once);
    EXPECT_EQ(result.samples.mean(), 3);
    EXPECT_EQ(device.runs, 1);
}

TEST(Sampling, SkipsOnlyWhatIsFasterThanTheSkipTime) {
    FakeDevice device{.times = {1}};
    EXPECT_EQ(device.singly({.skip_seconds = 1.5}).stop, Stop::skipped);
    EXPECT_EQ(device.runs, 1);
    EXPECT_EQ(device.singly({.timeout_seconds = 1000, .skip_seconds = 1}).stop, Stop::converged);
}

TEST(Sampling, BatchesFillTheLeastTimeAndGiveTheTimeOfOneRun) {
    FakeDevice device{.times = {1.0 / 64}};
    const StoppingRules rules{.min_samples = 5, .min_seconds = 5};
    EXPECT_EQ(device.in_batches(1000, rules).samples.mean(), 1.0 / 64);
    EXPECT_EQ(device.batches, (std::vector<std::int64_t>{1, 64, 64, 64, 64, 64}));
    EXPECT_EQ(device.in_batches(16, rules).samples.count(), 20);
}

TEST(Sampling, ATrialThatTakesNoTimeEndsAtTheTimeout) {
    FakeDevice device{.times = {0}, .overhead = 1};
    EXPECT_EQ(device.in_batches(8, {}).stop, Stop::timed_out);
}

}  // namespace
}  // namespace clarion
