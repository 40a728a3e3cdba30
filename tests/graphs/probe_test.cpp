#include "core/enum_names.hpp"
#include "runner.hpp"
#include "runtime/local_memory_probe.hpp"
#include "runtime/rate_probe.hpp"
#include "runtime/tier_probe.hpp"
#include "runtime/vendor_probe.hpp"

#include <cmath>

namespace clarion::testing {
namespace {

TEST(Probes, MeasureRatesAndLeaveNoTrace) {
    const Engine engine;
    const Rates rates = measure_rates(engine.impl()->device);
    for (const double rate : {rates.bytes_per_second, rates.operations_per_second, rates.launch_seconds})
        EXPECT_TRUE(std::isfinite(rate) && rate > 0) << rate;
    EXPECT_EQ(engine.statistics().peak_bytes, 0);
    EXPECT_EQ(engine.statistics().builds, 0);
}

TEST(Probes, CorrectRatesInWholeFactorsOfTwo) {
    const DeviceProfile assumed{.compute_units = 10};
    const double operations = 10 * assumed.cycles_per_second * assumed.unit_operations_per_cycle;
    DeviceProfile profile = assumed;
    correct_rates(profile,
                  {10 * assumed.unit_bytes_per_second * 1.9, operations / 9, assumed.launch_seconds * 2.5});
    EXPECT_EQ(profile.unit_bytes_per_second, assumed.unit_bytes_per_second);
    EXPECT_EQ(profile.unit_operations_per_cycle, assumed.unit_operations_per_cycle / 8);
    EXPECT_EQ(profile.launch_seconds, assumed.launch_seconds * 2);

    // A clock that is too coarse gives no time at all.
    profile = assumed;
    correct_rates(profile, {INFINITY, NAN, 0});
    EXPECT_EQ(profile.unit_bytes_per_second, assumed.unit_bytes_per_second);
    EXPECT_EQ(profile.unit_operations_per_cycle, assumed.unit_operations_per_cycle);
    EXPECT_EQ(profile.launch_seconds, assumed.launch_seconds);
}

TEST(Probes, DropWithAWarningWhatTheDeviceLacks) {
    std::vector<std::string> warnings;
    const Engine engine({.on_warning = [&](const std::string& text) { warnings.push_back(text); }});
    DeviceProfile claimed = engine.impl()->device.profile();
    const bool is_true = claimed.has(MatrixInstruction::mma_sync);
    claimed.matrix_instructions.emplace(MatrixInstruction::mma_sync, 512);
    claimed.has_inline_ptx = true;

    const DeviceProfile confirmed = probe_vendor_features(engine.impl(), claimed);
    EXPECT_EQ(confirmed.has(MatrixInstruction::mma_sync), is_true);
    EXPECT_EQ(confirmed.has_inline_ptx, is_true);
    ASSERT_EQ(warnings.size(), is_true ? 0 : 1);
    EXPECT_TRUE(is_true || warnings[0].starts_with("the probe of mma.sync"));
}

TEST(Probes, FindTheLocalMemoryThatTheDeviceHas) {
    const Engine::Impl& engine = *test_engine().impl();
    const std::int64_t bytes = engine.device.profile().local_bytes;
    EXPECT_TRUE(
        grants_local_bytes(engine.device, {.cache_bytes = 0}, std::min<std::int64_t>(bytes, 256 << 10)));
    EXPECT_FALSE(grants_local_bytes(engine.device, {.cache_bytes = 0}, 8 * bytes));
}

TEST(Probes, FindSubGroupsAndHalvesRight) {
    const Engine engine({.cache_bytes = 0});
    const DeviceProfile& with = engine.impl()->device.profile();
    if (!with.has_shuffles && !with.has_f16) GTEST_SKIP() << "the device has neither";
    DeviceProfile without = with;
    without.drop_vendor_features();
    for (const Tier tier : {Tier::shuffles, Tier::f16_pairs}) {
        const std::string fault = fault_of_tier(engine.impl(), tier, with, without);
        EXPECT_TRUE(fault.empty() || fault == no_faster) << enum_name(tier) << ": " << fault;
    }
}

TEST(Probes, FindEachEmulatedMatrixUnitRight) {
    for (const MatrixInstruction unit : matrix_units)
        EXPECT_TRUE(emulating_engine(unit).impl()->profile(true).has(unit)) << enum_name(unit);
}

}  // namespace
}  // namespace clarion::testing
