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

/// As it is where the probe of local memory succeeds.
DeviceProfile geforce(DeviceProfile profile, std::int64_t capability, double bandwidth) {
    profile.max_items = 1024;
    profile.max_allocation = 3 * gibibyte;
    profile.sub_group_sizes = {32};
    profile.has_f64 = true;
    add_nvidia_features(profile, capability);
    profile.local_bytes = largest_local_claim(profile);
    return with_bandwidth(profile, bandwidth);
}

/// Intel's driver counts each vector engine, with its 8 lanes and 7 or 8 threads, as a compute unit.
DeviceProfile intel_gpu(DeviceProfile profile, double bandwidth) {
    profile.local_bytes = 64 * kibibyte;
    profile.item_sums = intel_item_sums;
    profile.sub_group_sizes = {8, 16, 32};
    profile.unit_operations_per_cycle = 16;
    profile.unit_items = 128;
    profile.has_shuffles = profile.has_f16 = true;
    return with_bandwidth(profile, bandwidth);
}

DeviceProfile arc_a770() {
    DeviceProfile profile = intel_gpu(
        {.compute_units = 512, .max_items = 1024, .max_allocation = 4 * gibibyte, .cycles_per_second = 2.1e9},
        560e9);
    add_intel_matrix_unit(profile);
    return profile;
}

/// Its vector engines have 16 lanes, like those of the Arc B series.
DeviceProfile max_1100() {
    DeviceProfile profile{.compute_units = 448,
                          .max_items = 1024,
                          .local_bytes = 128 * kibibyte,
                          .item_sums = intel_item_sums,
                          .max_allocation = 45 * gibibyte,
                          .sub_group_sizes = {16, 32},
                          .has_f64 = true,
                          .cycles_per_second = 1.55e9,
                          .unit_operations_per_cycle = 32,
                          .unit_items = 128,
                          .has_shuffles = true,
                          .has_f16 = true};
    add_intel_matrix_unit(profile);
    return with_bandwidth(profile, 1229e9);
}

/// AMD's driver counts each pair of the 96 compute units as one.
DeviceProfile rx_7900_xtx() {
    DeviceProfile profile{.compute_units = 48,
                          .local_bytes = 64 * kibibyte,
                          .max_allocation = 20 * gibibyte,
                          .sub_group_sizes = {32},
                          .has_f64 = true,
                          .cycles_per_second = 2.5e9,
                          .unit_operations_per_cycle = 512,
                          .has_shuffles = true,
                          .has_f16 = true};
    add_amd_matrix_unit(profile, "gfx1100");
    return with_bandwidth(profile, 960e9);
}

DeviceProfile mi300x() {
    DeviceProfile profile{.compute_units = 304,
                          .local_bytes = 64 * kibibyte,
                          .max_allocation = 163 * gibibyte,
                          .sub_group_sizes = {64},
                          .has_f64 = true,
                          .cycles_per_second = 2.1e9,
                          .has_shuffles = true,
                          .has_f16 = true};
    add_amd_matrix_unit(profile, "gfx942:sramecc+:xnack-");
    return with_bandwidth(profile, 5.3e12);
}

DeviceProfile cpu() {
    DeviceProfile profile{
        .is_cpu = true, .compute_units = 8, .max_items = 4096, .vector_width = 16, .has_f64 = true};
    assume_cpu_rates(profile);
    profile.has_vnni = true;
    return profile;
}

}  // namespace

const std::map<std::string, DeviceProfile>& named_profiles() {
    static const std::map<std::string, DeviceProfile> profiles{
        {"h200", h200()},
        {"rtx-3060", geforce({.compute_units = 28, .cycles_per_second = 1.78e9}, 86, 360e9)},
        {"rtx-2060",
         geforce({.compute_units = 30, .cycles_per_second = 1.68e9, .unit_operations_per_cycle = 128}, 75,
                 336e9)},
        {"arc-a770", arc_a770()},
        {"max-1100", max_1100()},
        {"uhd-620",
         intel_gpu({.compute_units = 24, .max_items = 256, .has_f64 = true, .cycles_per_second = 1.1e9},
                   38e9)},
        {"rx-7900-xtx", rx_7900_xtx()},
        {"mi300x", mi300x()},
        {"cpu", cpu()}};
    return profiles;
}

}  // namespace clarion::testing
