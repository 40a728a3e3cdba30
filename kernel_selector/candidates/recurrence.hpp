#pragma once

// What the kernels of recurrent layers share.

#include "kernel_selector/kernel_builder.hpp"

namespace clarion {

/// What a step is assumed to take for its activations, on one compute unit.
constexpr double activation_cycles = 900;

struct Recurrence {
    explicit Recurrence(const Problem& given);

    /// Includes kernels/recurrent/cell.cl, with the tensors and the epilogue.
    void define(KernelBuilder& builder) const;
    KernelPlan finish(KernelBuilder& builder, std::int64_t items, const Dimension& tiles,
                      std::int64_t local_bytes) const;
    /// However long it takes, it gains by running beside the other direction, if it can be a megakernel's
    /// stage.
    Offer offer(std::string parameters, double step_cycles, std::function<KernelPlan()> plan,
                bool fits_a_stage = true) const;

    const Problem& problem;
    const Recurrent& cell;
    Dimension steps, sequences;
    std::int64_t rows, hidden, weight_bytes;
};

}  // namespace clarion
