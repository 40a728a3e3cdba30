#pragma once

#include <clarion/network.hpp>

namespace clarion {

/// Runs a fully convolutional topology on images that are too large for a device, in overlapping tiles. The
/// results are those of one whole run, within rounding. One thread at a time may use it.
class CLARION_API TiledNetwork {
public:
    /// The engines share out the tiles, and on each the network uses at most `memory_limit` bytes, weights
    /// included. `options.shapes` gives the whole images' shapes where the topology has symbols.
    TiledNetwork(const std::vector<Engine>& engines, const Topology& topology, std::int64_t memory_limit,
                 const CompileOptions& options = {});
    TiledNetwork(TiledNetwork&& other) noexcept;
    TiledNetwork& operator=(TiledNetwork&& other) noexcept;
    ~TiledNetwork();

    /// With the shapes of the whole images.
    const std::vector<Port>& inputs() const;
    const std::vector<Port>& outputs() const;
    std::size_t tile_count() const;

    /// Takes row-major host memory for each port, in order, and blocks until all outputs are written.
    void run(const std::vector<std::span<const std::byte>>& inputs,
             const std::vector<std::span<std::byte>>& outputs, const Progress& progress = {});

private:
    struct Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace clarion
