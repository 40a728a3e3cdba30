#pragma once

// Several kernels as the stages of one; kernels/megakernel/megakernel.cl describes how they run.

#include "kernel_selector/plan.hpp"

namespace clarion {

/// The work-group size of every stage.
constexpr std::int64_t megakernel_items = 128;
/// The buffers and the symbolic sizes of all stages. Each is a kernel argument, and takes local memory.
constexpr std::int64_t most_megakernel_bases = 124;

struct MegakernelStage {
    /// A place behind one of the megakernel's pointers, less than 4 GiB from it.
    struct Address {
        std::size_t base = 0;
        std::int64_t offset = 0;
    };

    const KernelPlan* plan = nullptr;
    /// One for each pointer of the plan.
    std::vector<Address> addresses;
    /// Counts up from 0. A stage starts when all stages of earlier phases have ended.
    std::size_t phase = 0;
};

/// On Hopper, that leaves room for two groups on a compute unit.
std::int64_t most_stage_local_bytes(const DeviceProfile& device);
/// False if the problem is to be a stage, and such a group cannot be one.
bool suits_placement(const Problem& problem, std::int64_t items, std::int64_t local_bytes);
bool can_be_stage(const KernelPlan& plan, const DeviceProfile& device);

/// The distinct symbolic sizes that a megakernel of these stages takes, its numbers of tiles among them.
std::vector<Dimension> sizes_of(const std::vector<MegakernelStage>& stages);

/// The megakernel's pointers are the bases that `is_written` describes, then its counters and its fault flag.
KernelPlan plan_megakernel(const std::vector<MegakernelStage>& stages, const std::vector<bool>& is_written,
                           const DeviceProfile& device);

}  // namespace clarion
