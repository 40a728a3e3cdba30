#pragma once

#include "compiler/compiler.hpp"
#include "runtime/tiling/tiled_topology.hpp"

namespace clarion {

/// Large tiles, and no fewer than there are targets, whose network needs at most `memory_limit` bytes on each
/// target. The options are those of a tile's program.
Grid choose_grid(const TiledTopology& topology, const std::vector<Target>& targets,
                 const CompileOptions& options, std::int64_t memory_limit);

/// A part of a tensor.
struct Box {
    Integers origin;
    Integers sizes;
};

/// Where one tile lies in a whole tensor, and the part of that place for which its values are the ones to
/// keep.
struct Placement {
    Box tile;
    Box kept;
};

/// Tiles are numbered row by row. A tensor without tracks lies whole in each.
Placement place_tile(const Grid& grid, std::size_t tile, const Shape& whole,
                     const std::optional<Tracks>& tracks);

/// Copies `part` between row-major tensors that hold the boxes `from` and `to` of one larger tensor.
void copy_part(const Box& part, std::size_t element_bytes, const std::byte* source, const Box& from,
               std::byte* target, const Box& to);

}  // namespace clarion
