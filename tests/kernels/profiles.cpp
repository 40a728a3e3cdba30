#include "profiles.hpp"

#include "device/profiles.hpp"

namespace clarion::testing {
namespace {

constexpr std::int64_t kibibyte = 1 << 10;
constexpr std::int64_t gibibyte = 1 << 30;

/// A copy reaches about this much of a data sheet's bandwidth.
DeviceProfile with_bandwidth(DeviceProfile profile, double published) {
    profile.unit_bytes_per_second = 0.85 * published / profile.compute_units;
    return profile;
}

DeviceProfile h200() {
    DeviceProfile profile{.compute_units = 132,
                          .max_items = 1024,
                          .max_allocation = 35 * gibibyte,
                          .sub_group_sizes = {32},
                          .has_f64 = true,
                          .cycles_per_second = 1.98e9};
    add_nvidia_features(profile, 90);
    return with_bandwidth(profile, 4.8e12);
}

DeviceProfile rtx_3060() {
    DeviceProfile profile{.compute_units = 28,
                          .max_items = 1024,
                          .local_bytes = 99 * kibibyte,
                          .max_allocation = 3 * gibibyte,
                          .sub_group_sizes = {32},
                          .has_f64 = true,
                          .cycles_per_second = 1.78e9};
    add_nvidia_features(profile, 86);
    profile.unit_local_bytes = 100 * kibibyte;
    return with_bandwidth(profile, 360e9);
}

/// Intel's driver counts each vector engine, with its 8 lanes and 7 or 8 threads, as a compute unit.
DeviceProfile intel_gpu(DeviceProfile profile, double bandwidth) {
    profile.local_bytes = 64 * kibibyte;
    profile.sub_group_sizes = {8, 16, 32};
    profile.unit_operations_per_cycle = 16;
    profile.unit_items = 128;
    return with_bandwidth(profile, bandwidth);
}

/// AMD's driver counts each pair of the 96 compute units as one.
DeviceProfile rx_7900_xtx() {
    return with_bandwidth({.compute_units = 48,
                           .max_items = 256,
                           .local_bytes = 64 * kibibyte,
                           .max_allocation = 20 * gibibyte,
                           .sub_group_sizes = {32},
                           .has_f64 = true,
                           .cycles_per_second = 2.5e9,
                           .unit_operations_per_cycle = 512},
                          960e9);
}

DeviceProfile cpu() {
    DeviceProfile profile{
        .is_cpu = true, .compute_units = 8, .max_items = 4096, .vector_width = 16, .has_f64 = true};
    assume_cpu_rates(profile);
    return profile;
}

}  // namespace

const std::map<std::string, DeviceProfile>& named_profiles() {
    static const std::map<std::string, DeviceProfile> profiles{
        {"h200", h200()},
        {"rtx-3060", rtx_3060()},
        {"arc-a770", intel_gpu({.compute_units = 512,
                                .max_items = 1024,
                                .max_allocation = 4 * gibibyte,
                                .cycles_per_second = 2.1e9},
                               560e9)},
        {"uhd-620",
         intel_gpu({.compute_units = 24, .max_items = 256, .has_f64 = true, .cycles_per_second = 1.1e9},
                   38e9)},
        {"rx-7900-xtx", rx_7900_xtx()},
        {"cpu", cpu()}};
    return profiles;
}

}  // namespace clarion::testing
