#pragma once

#include "kernel_selector/kernel_builder.hpp"

namespace clarion {

/// How kernels/elements.cl shares out the output of a kernel that makes each vector by itself.
class Elements {
public:
    /// A kernel that `moves_data` does little more than read each place of its full-sized inputs.
    Elements(const Problem& problem, std::int64_t width, bool moves_data);

    void include(KernelBuilder& builder) const;
    /// Adds the epilogue too.
    KernelPlan finish(KernelBuilder& builder) const;

private:
    Dimension count_;
    std::int64_t width_;
    std::int64_t repeats_ = 1;
    /// Set where an input lies transposed to the output.
    std::optional<Dimension> line_;
};

}  // namespace clarion
