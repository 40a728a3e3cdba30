#pragma once

#include "compiler/segments.hpp"
#include "runtime/engine.hpp"

namespace clarion {

/// `cut_into_segments`, but the sizes that constants and pinned shapes decide are computed on the device now.
/// They are constants in all segments, and no run waits for them.
std::optional<Segmentation> settle_and_cut(const std::shared_ptr<Engine::Impl>& engine,
                                           const Topology& topology, const CompileOptions& options);

}  // namespace clarion
