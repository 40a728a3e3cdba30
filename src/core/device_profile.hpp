#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace clarion {

/// NVIDIA's two, Intel's for sub-groups of 8 and of 16, and those of AMD's RDNA 3 and CDNA 3.
enum class MatrixInstruction { mma_sync, wgmma, dpas_8, dpas_16, wmma, mfma };

/// All that the compiler knows of a device. Each field is a fact of its own, which implies no other.
struct DeviceProfile {
    bool is_cpu = false;
    std::int64_t compute_units = 1;
    /// Of one work-group.
    std::int64_t max_items = 256;
    /// What one work-group can use, which may be more than the driver reports.
    std::int64_t local_bytes = 32 << 10;
    /// What the groups on one compute unit share. 0 where that is unknown.
    std::int64_t unit_local_bytes = 0;
    std::int64_t unit_registers = 0;
    /// The sums of 32 bits that a work-item can keep beside their operands before the compiler spills.
    std::int64_t item_sums = 64;
    std::int64_t max_allocation = 1 << 30;
    /// Floats in one vector register.
    std::int64_t vector_width = 1;
    /// The numbers of work-items that can run in step. Empty if the driver does not say.
    std::vector<std::int64_t> sub_group_sizes;
    bool has_f64 = false;

    // These rank offers, and need to be right only within a factor of two. The defaults are what is assumed
    // of one compute unit of a GPU until it is measured: an H200's, rounded.
    double cycles_per_second = 2e9;
    /// In f32, counting two for a multiply-add.
    double unit_operations_per_cycle = 256;
    /// One unit's share of what a large copy reads and writes.
    double unit_bytes_per_second = 3.1e10;
    /// The work-items that a unit needs to hide the latency of memory.
    double unit_items = 1024;
    /// Of one dependent load.
    double latency_seconds = 3e-7;
    /// The host's time for one launch.
    double launch_seconds = 8e-6;

    /// Each with the f16 operations that one unit does with it in a cycle.
    std::map<MatrixInstruction, double> matrix_instructions;
    /// Kernels may hold inline PTX for sm_80. Without it, `mma_sync` is that of Turing.
    bool has_inline_ptx = false;
    /// Hopper's tensor memory accelerator.
    bool has_tma = false;
    /// The groups of one launch may wait for each other, as those of a megakernel do.
    bool groups_may_wait = false;
    /// Kernels may hold inline assembly for the products of bytes in AVX-512 VNNI.
    bool has_vnni = false;
    /// The items of a sub-group can exchange registers.
    bool has_shuffles = false;
    /// Kernels may compute with `half`, under cl_khr_fp16.
    bool has_f16 = false;

    /// For tests: plain OpenCL C stands in for Intel's or AMD's matrix instruction.
    bool emulates_matrix_unit = false;
    /// The candidates whose kernels the driver could not build or launch.
    std::vector<std::string> refused_kernels;

    bool has(MatrixInstruction instruction) const { return matrix_instructions.contains(instruction); }
    void drop_vendor_features() {
        matrix_instructions.clear();
        has_inline_ptx = has_tma = groups_may_wait = has_vnni = has_shuffles = has_f16 = false;
    }

    static void fields(auto& self, auto&& field) {
        field("is_cpu", self.is_cpu);
        field("compute_units", self.compute_units);
        field("max_items", self.max_items);
        field("local_bytes", self.local_bytes);
        field("unit_local_bytes", self.unit_local_bytes);
        field("unit_registers", self.unit_registers);
        field("item_sums", self.item_sums);
        field("max_allocation", self.max_allocation);
        field("vector_width", self.vector_width);
        field("sub_group_sizes", self.sub_group_sizes);
        field("has_f64", self.has_f64);
        field("cycles_per_second", self.cycles_per_second);
        field("unit_operations_per_cycle", self.unit_operations_per_cycle);
        field("unit_bytes_per_second", self.unit_bytes_per_second);
        field("unit_items", self.unit_items);
        field("latency_seconds", self.latency_seconds);
        field("launch_seconds", self.launch_seconds);
        field("matrix_instructions", self.matrix_instructions);
        field("has_inline_ptx", self.has_inline_ptx);
        field("has_tma", self.has_tma);
        field("groups_may_wait", self.groups_may_wait);
        field("has_vnni", self.has_vnni);
        field("has_shuffles", self.has_shuffles);
        field("has_f16", self.has_f16);
    }
};

}  // namespace clarion
