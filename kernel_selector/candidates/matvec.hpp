#pragma once

#include "kernel_selector/kernel_builder.hpp"

namespace clarion {

/// A product of a few rows, whose time goes into reading its weights, as both tiers see it.
struct Matvec {
    /// Empty if the problem is one.
    static std::optional<Declined> objection(const Problem& problem);
    explicit Matvec(const Problem& given);

    /// Of one weight.
    std::int64_t bits() const;
    bool has_zeros() const { return prologue.packing && scales_input() + 1 < problem.operation.arity; }
    /// The time to read the weights.
    double stream_seconds() const;
    /// False if a run computes them, so that they cannot be loaded ahead.
    bool has_constant_weights() const;

    /// Defines the sizes, the operands and the epilogue. The rows are read in aligned runs of `run`.
    void define(KernelBuilder& builder, std::int64_t run, std::int64_t width) const;
    KernelPlan finish(KernelBuilder& builder, std::int64_t items, const Dimension& tiles,
                      std::int64_t local_bytes) const;

    const Problem& problem;
    Prologue prologue;
    Integers row_axes;
    Dimension rows;
    std::int64_t columns;
    std::int64_t depth;

private:
    std::size_t scales_input() const { return prologue.has_factors ? 3 : 2; }
};

}  // namespace clarion
