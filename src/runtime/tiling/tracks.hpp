#pragma once

// How the two axes of an image run through a topology, and how far the cut edge of a tile spoils each tensor.

#include "core/topology.hpp"

#include <array>

namespace clarion {

/// One axis of the image in one tensor.
struct Track {
    std::int64_t axis = 0;
    /// So many elements stand for so many pixels of the largest input, in lowest terms.
    std::int64_t elements = 1;
    std::int64_t pixels = 1;
    /// The elements at a tile's two ends that may differ from the whole image's, where the tile was cut.
    std::int64_t before = 0;
    std::int64_t after = 0;

    std::int64_t elements_in(std::int64_t distance) const { return distance / pixels * elements; }
    /// Makes each `divisor` elements into `factor`.
    void rescale(std::int64_t factor, std::int64_t divisor);
};

/// Down the image, then across.
using Tracks = std::array<Track, 2>;

struct TrackedInput {
    Shape shape;
    /// Empty for a tensor that is the same for all tiles.
    std::optional<Tracks> tracks;
};

/// The tracks of a node's output, where some input has tracks. Shapes are constant, and those of the whole
/// image. Throws if a tile's result would not be a part of the whole's.
Tracks follow_tracks(const Primitive& primitive, const std::vector<TrackedInput>& inputs,
                     const Shape& output);

}  // namespace clarion
