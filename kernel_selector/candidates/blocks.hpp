#pragma once

// What the candidates for joined convolutions share; kernels/tensor_core/blocks.cl explains the terms.

#include "kernel_selector/candidates/tensor_core.hpp"

namespace clarion {

constexpr std::int64_t block_channels = 32;
/// Of a pixel's block, and of a row of weights.
constexpr std::int64_t block_bytes = 2 * block_channels;

/// Why no kernel that takes blocks can compute these layers, if none can. All but `filter` must be 1 x 1.
std::optional<Declined> check_blocks(const Problem& joined, const Problem* filter);

/// Joined convolutions that have passed that check.
struct Blocks {
    Blocks(const Problem& joined, const Problem* depthwise);

    std::int64_t count() const;
    /// Of 32 x 32 weights in each step, before and after the filter.
    std::int64_t expansion_blocks() const;
    std::int64_t projection_blocks() const;
    std::int64_t filter_rows() const;
    std::int64_t ring_bytes(std::int64_t steps) const;
    /// For so many pixels.
    WarpTiling tiling(std::int64_t rows, std::int64_t warps) const;
    Dimension operations() const;

    /// Defines the weights and all epilogues, and includes blocks.cl.
    void define(KernelBuilder& builder, const WarpTiling& tiling, std::int64_t steps) const;

    const Problem& problem;
    const Problem* filter;
    bool expands, projects;
    std::int64_t depth, channels, columns;
};

}  // namespace clarion
