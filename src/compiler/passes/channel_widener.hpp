#pragma once

#include "compiler/graph.hpp"

namespace clarion {

/// Spares the launch that would pad an image's channels: the convolutions behind it get filters of zeros, and
/// the nodes between work on all channels. The further channels are finite but need not be zero, and a NaN
/// can reach them that the true ones would have lost.
class ChannelWidener {
public:
    explicit ChannelWidener(Graph& graph) : graph_(graph) {}

    /// The image with so many channels, or null if that would take a launch. Other readers get a slice of it.
    Result* widen(Result& image, std::int64_t channels);

private:
    bool can_widen(const Result& image, std::int64_t channels, int& budget) const;
    /// The image of which this is the slice that `rebuild` left.
    Result* whole_of(const Result& image, std::int64_t channels) const;
    Result& rebuild(Result& image, std::int64_t channels);

    Graph& graph_;
    /// By `Node::id`.
    std::set<std::size_t> slices_;
};

}  // namespace clarion
