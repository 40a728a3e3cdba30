#include "device/profiles.hpp"

#include "core/utility.hpp"

namespace clarion {
namespace {

std::int64_t unit_local_kibibytes(std::int64_t capability) {
    if (capability < 80) return 64;
    if (capability == 80 || capability == 87) return 164;
    return capability >= 90 && capability < 120 ? 228 : 100;
}

}  // namespace

void assume_cpu_rates(DeviceProfile& profile) {
    profile.cycles_per_second = 3.5e9;
    profile.unit_operations_per_cycle = 2;  // Most kernels leave its vector units idle.
    profile.unit_bytes_per_second = 1.5e10;
    profile.unit_items = 1;
    profile.latency_seconds = 1e-9;  // Its caches and its prefetcher hide the rest.
}

void add_nvidia_features(DeviceProfile& profile, std::int64_t capability, std::int64_t ceiling) {
    // From NVIDIA's data sheets, with sums in f32. The cards for data centres are those of 8.0, 9.0 and 10.x.
    const bool is_for_data_centres = capability == 80 || capability == 90 || capability / 10 == 10;
    capability = std::min(capability, ceiling);
    profile.has_shuffles = true;
    profile.item_sums = 96;  // An item may have 255 registers.
    if (capability < 75) return;
    profile.matrix_instructions[MatrixInstruction::mma_sync] = is_for_data_centres ? 2048 : 512;
    profile.unit_registers = 65536;
    profile.unit_local_bytes = unit_local_kibibytes(capability) << 10;
    profile.has_inline_ptx = profile.groups_may_wait = capability >= 80;
    if (capability != 90) return;

    profile.matrix_instructions[MatrixInstruction::wgmma] = 4096;
    profile.has_tma = true;
    profile.local_bytes = largest_local_claim(profile);  // The probe of TMA takes as much.
}

std::int64_t largest_local_claim(const DeviceProfile& profile) {
    // The hardware keeps 1 KiB, and an H200 refuses a kernel that declares all of the rest.
    constexpr std::int64_t drivers_own_bytes = 1024 + 128;
    return std::max(profile.local_bytes, profile.unit_local_bytes - drivers_own_bytes);
}

// The rates of these two are from the vendors' data sheets, for what their drivers count as a compute unit.

void add_intel_matrix_unit(DeviceProfile& profile) {
    // The instruction works on the device's smallest sub-groups.
    if (contains(profile.sub_group_sizes, 8))
        profile.matrix_instructions[MatrixInstruction::dpas_8] = 128;
    else if (contains(profile.sub_group_sizes, 16))
        profile.matrix_instructions[MatrixInstruction::dpas_16] = 256;
}

void add_amd_matrix_unit(DeviceProfile& profile, std::string_view chip) {
    if (chip.starts_with("gfx11") && contains(profile.sub_group_sizes, 32))
        profile.matrix_instructions[MatrixInstruction::wmma] = 1024;
    else if (chip.starts_with("gfx94") || chip.starts_with("gfx95"))
        profile.matrix_instructions[MatrixInstruction::mfma] = 2048;
}

}  // namespace clarion
