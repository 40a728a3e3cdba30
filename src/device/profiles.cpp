#include "device/profiles.hpp"

#include "core/utility.hpp"

namespace clarion {

void assume_cpu_rates(DeviceProfile& profile) {
    profile.cycles_per_second = 3.5e9;
    profile.unit_operations_per_cycle = 2;  // Most kernels leave its vector units idle.
    profile.unit_bytes_per_second = 1.5e10;
    profile.unit_items = 1;
    profile.latency_seconds = 1e-9;  // Its caches and its prefetcher hide the rest.
}

void add_nvidia_features(DeviceProfile& profile, std::int64_t capability) {
    if (capability < 80) return;
    profile.has_inline_ptx = profile.groups_may_wait = true;
    profile.unit_registers = 65536;
    profile.unit_local_bytes = profile.local_bytes;
    // From NVIDIA's data sheets, with sums in f32. The cards for data centres are those of 8.0, 9.0 and 10.x.
    const bool is_for_data_centres = capability == 80 || capability == 90 || capability / 10 == 10;
    profile.matrix_instructions[MatrixInstruction::mma_sync] = is_for_data_centres ? 2048 : 512;
    if (capability != 90) return;

    profile.matrix_instructions[MatrixInstruction::wgmma] = 4096;
    profile.has_tma = true;
    // Only on Hopper has a kernel been seen to get more local memory than the driver reports.
    profile.local_bytes = 227 << 10;
    profile.unit_local_bytes = 228 << 10;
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
