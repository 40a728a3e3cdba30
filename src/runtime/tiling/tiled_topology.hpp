#pragma once

#include "runtime/tiling/tracks.hpp"

#include <clarion/program.hpp>

namespace clarion {

/// How one axis of the image is cut. All tiles have one size, so that one program runs them all.
struct Cut {
    std::int64_t tile = 0;
    /// In pixels of the largest input. The last tile ends with the image.
    Integers origins;
};

using Grid = std::array<Cut, 2>;

/// A topology at the size of its whole images, with what it takes to cut them into tiles.
class TiledTopology {
public:
    /// Follows the `shapes` and `outputs` of the options. Throws, with a node's name, if tiles cannot give
    /// the whole images' results.
    TiledTopology(const Topology& topology, const CompileOptions& options);

    const Topology& whole() const { return whole_; }
    /// Empty for an input that each tile takes whole.
    const std::optional<Tracks>& input_tracks(std::size_t input) const { return tracks_[inputs_[input]]; }
    const Tracks& output_tracks(std::size_t output) const;

    /// The smallest tiles of which `count` cover one axis. There are fewer if their overlap allows no more.
    Cut cut(std::size_t side, std::int64_t count) const;
    /// The same nodes at the size of one tile.
    Topology tile(const Grid& grid) const;

private:
    struct Side {
        std::int64_t size = 0;
        /// A tile may start at multiples of this, which keeps every stride in phase with the whole image's.
        std::int64_t alignment = 1;
        std::int64_t overlap = 0;
    };

    void follow(std::int64_t first_axis);
    void measure();

    Topology whole_;
    /// The nodes of the inputs.
    std::vector<std::size_t> inputs_;
    /// By node.
    std::vector<std::optional<Tracks>> tracks_;
    std::array<Side, 2> sides_;
};

}  // namespace clarion
