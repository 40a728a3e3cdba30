#pragma once

// Sizes that are data. The host reads them in each run, and the graph knows them as new symbols.

#include "core/shape.hpp"
#include "onnx/builder.hpp"

namespace clarion::onnx {

/// Each item of a short integer tensor, where shape arithmetic gives it.
std::vector<std::optional<Dimension>> known_items(const Operand& list);

/// The items of a short integer tensor. Those that must be read cannot be negative.
Shape read_sizes(const Operand& list);
/// The same for items of either sign, which saturate at the limits of i32.
Shape read_offsets(const Operand& list);

/// The i64 positions of the elements that are not zero, in row-major order. Asked again about the same
/// tensor, it gives the same result, whose length is then known to be the same.
Operand positions_of(const Operand& tensor);

}  // namespace clarion::onnx
