#pragma once

// Several kernels as the stages of one; kernels/chain.cl describes how they run.

#include "kernel_selector/plan.hpp"

namespace clarion {

/// The work-group size of every stage.
constexpr std::int64_t chain_items = 128;
/// The most local memory of a stage, which leaves room for two groups on a compute unit.
constexpr std::int64_t chain_local_bytes = 112 << 10;

struct ChainStage {
    /// A place behind one of the chain's pointers, less than 4 GiB from it.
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

bool can_be_stage(const KernelPlan& plan);

/// The chain's pointers are the bases that `is_written` describes, then its counters and its fault flag.
KernelPlan plan_chain(const std::vector<ChainStage>& stages, const std::vector<bool>& is_written,
                      const DeviceFacts& device);

}  // namespace clarion
