#include "runtime/tiling/grid.hpp"

#include "compiler/memory_plan.hpp"
#include "compiler/queue_plan.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"

#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

namespace clarion {
namespace {

constexpr std::int64_t unbounded = std::numeric_limits<std::int64_t>::max() / 2;

struct Footprint {
    /// What smaller tiles do not shrink.
    std::int64_t weights = 0;
    std::int64_t peak = 0;
    /// How many times too large the largest tensor is for one allocation.
    double oversize = 0;
};

Footprint footprint_of(const Topology& tile, Target target, const CompileOptions& options) {
    const std::int64_t largest_block = std::exchange(target.device.max_allocation, unbounded);
    const CompiledProgram program = compile(tile, target, options);
    std::map<Buffer::Pool, std::int64_t> pools;
    Footprint footprint;
    for (const Buffer& buffer : program.buffers) {
        pools[buffer.pool] += buffer.bytes.value();
        if (buffer.pool == Buffer::Pool::weights || buffer.pool == Buffer::Pool::staging) continue;
        footprint.oversize = std::max(footprint.oversize, static_cast<double>(buffer.bytes.value()) /
                                                              static_cast<double>(largest_block));
    }
    const Integers blocks =
        plan_memory(arena_lifetimes(program, {}), footprint.oversize > 1 ? unbounded : largest_block,
                    plan_queues(program, options).rivals)
            .blocks;
    using enum Buffer::Pool;
    const std::int64_t running =
        std::reduce(blocks.begin(), blocks.end()) + pools[input] + pools[output] + pools[counters];
    footprint.weights = pools[weights];
    footprint.peak = pools[weights] + std::max(pools[staging], running);
    return footprint;
}

std::size_t tile_count(const Grid& grid) { return grid[0].origins.size() * grid[1].origins.size(); }

double area_of(const Grid& grid) { return static_cast<double>(grid[0].tile * grid[1].tile); }

/// Shrinks the tiles along their longer side, else their shorter. False if they are the smallest already.
bool refine(const TiledTopology& topology, Grid& grid) {
    const std::size_t longer = grid[1].tile > grid[0].tile ? 1 : 0;
    for (const std::size_t side : {longer, 1 - longer}) {
        if (topology.cut(side, unbounded).tile == grid[side].tile) continue;
        const std::int64_t tile = grid[side].tile;
        for (std::int64_t count = std::ssize(grid[side].origins) + 1; grid[side].tile == tile; ++count)
            grid[side] = topology.cut(side, count);
        return true;
    }
    return false;
}

}  // namespace

Grid choose_grid(const TiledTopology& topology, const std::vector<Target>& targets,
                 const CompileOptions& options, std::int64_t memory_limit) {
    Grid grid{topology.cut(0, 1), topology.cut(1, 1)};
    while (tile_count(grid) < targets.size() && refine(topology, grid)) {
    }
    for (auto target = targets.begin(); target != targets.end();) {
        const auto [weights, peak, oversize] = footprint_of(topology.tile(grid), *target, options);
        if (peak <= memory_limit && oversize <= 1) {
            ++target;
            continue;
        }
        // Memory grows about as the area does, which saves compiling each size on the way.
        const double share =
            static_cast<double>(memory_limit - weights) / static_cast<double>(peak - weights);
        const double area = area_of(grid) * std::min(share, 1 / oversize);
        if (!refine(topology, grid))
            fail(ErrorCode::out_of_memory,
                 "the smallest tiles, of {} x {} pixels, need {} bytes, and the limit is {}", grid[1].tile,
                 grid[0].tile, peak, memory_limit);
        while (area_of(grid) > area && refine(topology, grid)) {
        }
        target = targets.begin();
    }
    return grid;
}

Placement place_tile(const Grid& grid, std::size_t tile, const Shape& whole,
                     const std::optional<Tracks>& tracks) {
    const Box all{Integers(whole.size()), map(whole, std::mem_fn(&Dimension::value))};
    Placement placement{all, all};
    if (!tracks) return placement;
    const std::array indices{tile / grid[1].origins.size(), tile % grid[1].origins.size()};
    for (std::size_t side = 0; side < grid.size(); ++side) {
        const Track& track = (*tracks)[side];
        const Integers& origins = grid[side].origins;
        const auto first_kept = [&](std::size_t index) -> std::int64_t {
            if (index == origins.size()) return all.sizes[track.axis];
            return index == 0 ? 0 : track.elements_in(origins[index]) + track.before;
        };
        const std::size_t index = indices[side];
        placement.tile.origin[track.axis] = track.elements_in(origins[index]);
        placement.tile.sizes[track.axis] -= track.elements_in(origins.back());
        placement.kept.origin[track.axis] = first_kept(index);
        placement.kept.sizes[track.axis] = first_kept(index + 1) - first_kept(index);
    }
    return placement;
}

void copy_part(const Box& part, std::size_t element_bytes, const std::byte* source, const Box& from,
               std::byte* target, const Box& to) {
    // Each stretch spans the last axes that all three have in full, and one more.
    std::size_t outer = part.sizes.size();
    std::int64_t stretch = 1;
    while (outer > 0) {
        stretch *= part.sizes[--outer];
        if (part.sizes[outer] != from.sizes[outer] || part.sizes[outer] != to.sizes[outer]) break;
    }
    if (contains(part.sizes, 0)) return;

    Integers at = part.origin;
    const auto offset_in = [&](const Box& box) {
        std::int64_t offset = 0;
        for (std::size_t axis = 0; axis < at.size(); ++axis)
            offset = offset * box.sizes[axis] + at[axis] - box.origin[axis];
        return offset * element_bytes;
    };
    const auto advance = [&] {
        for (std::size_t axis = outer; axis-- > 0; at[axis] = part.origin[axis])
            if (++at[axis] < part.origin[axis] + part.sizes[axis]) return true;
        return false;
    };
    do std::memcpy(target + offset_in(to), source + offset_in(from), stretch * element_bytes);
    while (advance());
}

}  // namespace clarion
