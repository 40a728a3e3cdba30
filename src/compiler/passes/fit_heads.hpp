#pragma once

#include "compiler/passes/passes.hpp"

namespace clarion {

/// The heads of an attention as the device's flash kernels take them: padded, and with their values in parts.
struct FittedHeads {
    std::int64_t depth;
    std::int64_t parts;
    /// Of each part.
    std::int64_t columns;
};

/// Empty if a size of the heads is symbolic.
std::optional<FittedHeads> fitted_heads(const Compilation& compilation, const Node& attention);
void fit_heads(Compilation& compilation, Node& attention);

}  // namespace clarion
