#pragma once

#include "kernel_selector/candidates/tensor_core.hpp"

namespace clarion {

/// A norm that is computed with the matmul before it; see kernels/tensor_core/normalized_results.cl.
class JoinedNorm {
public:
    /// Why the second of these layers cannot be one, if it cannot.
    static std::optional<Declined> check(const Problem& joined);

    JoinedNorm(const Problem& joined, const WarpTiling& tiling) : joined_(joined), tiling_(tiling) {}

    /// True if a row is a few whole tiles.
    bool fits() const;
    /// The groups that share a row.
    std::int64_t team_groups() const { return columns() / tiling_.columns; }
    /// What each result adds to the matmul's epilogue, and what each tile does, in cycles of a compute unit.
    double result_cycles() const;
    double exchange_cycles() const;
    /// The words that it needs among the kernel's counters.
    std::int64_t counters() const;

    /// Defines both layers' epilogues.
    void define(KernelBuilder& builder, const ResultSpace& space) const;
    void include(KernelBuilder& builder, std::int64_t first_counter) const;

private:
    std::int64_t columns() const { return joined_.output.shape.back().value(); }

    const Problem& joined_;
    WarpTiling tiling_;
};

}  // namespace clarion
