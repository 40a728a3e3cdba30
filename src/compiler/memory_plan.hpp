#pragma once

#include "compiler/compiled_program.hpp"

namespace clarion {

/// Of each tensor in a shared buffer: a multiple of every vector and cache line, and of what sub-buffers
/// need.
constexpr std::int64_t buffer_alignment = 512;

/// Bytes that are in use from one step to another, both included.
struct Lifetime {
    std::int64_t bytes = 0;
    std::size_t first = 0;
    std::size_t last = 0;
};

struct MemoryPlan {
    struct Place {
        std::size_t block = 0;
        std::int64_t offset = 0;
    };

    /// One for each lifetime.
    std::vector<Place> places;
    /// The size of each allocation. There are several only where one would be too large for the device.
    std::vector<std::int64_t> blocks;
    /// The largest sum of bytes that are in use at one step.
    std::int64_t live_bytes = 0;
};

/// Lets lifetimes that do not overlap share bytes, unless one is among the other's `rivals`. It knows nothing
/// of tensors or devices.
MemoryPlan plan_memory(const std::vector<Lifetime>& lifetimes, std::int64_t largest_block,
                       const std::vector<std::vector<std::size_t>>& rivals = {});

/// One lifetime for each buffer of a program, which is empty for those outside the arena.
std::vector<Lifetime> arena_lifetimes(const CompiledProgram& program, const Bindings& bindings);

}  // namespace clarion
