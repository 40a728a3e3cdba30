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

/// Replaces the sizes in which `other` differs by new symbols, unless they are among `flexible` already.
Shape widened(Shape shape, const Operand& other, const Shape& flexible = {});
/// True if the size uses a symbol that the builder has made after its first `count`.
bool uses_later_symbols(const Dimension& size, const Builder& builder, std::size_t count);

/// The i64 positions of the elements that are not zero, in row-major order. Asked again about the same
/// tensor, it gives the same result, whose length is then known to be the same.
Operand positions_of(const Operand& tensor);

}  // namespace clarion::onnx
