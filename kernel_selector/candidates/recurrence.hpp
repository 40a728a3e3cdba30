#pragma once

// What the kernels of recurrent layers share.

#include "kernel_selector/kernel_builder.hpp"

namespace clarion {

struct Recurrence {
    explicit Recurrence(const Problem& given);

    /// Includes kernels/recurrent/cell.cl, with the tensors and the epilogue.
    void define(KernelBuilder& builder, const Integers& weights_order) const;
    KernelPlan finish(KernelBuilder& builder, std::int64_t items, const Dimension& tiles,
                      std::int64_t local_bytes) const;
    /// However long it takes, it gains by being a megakernel's stage, if it can: short nodes surround it.
    Offer offer(std::string parameters, double first_cycles, double step_cycles,
                std::function<KernelPlan()> plan, bool fits_a_stage = true) const;

    const Problem& problem;
    const Recurrent& cell;
    Dimension steps, sequences;
    std::int64_t directions, gates, hidden;
    /// Of one direction's weights.
    std::int64_t rows;
    std::int64_t weight_bytes;
};

}  // namespace clarion
