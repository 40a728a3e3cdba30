#pragma once

// Exporters write out the indices of a slice that is assigned to. This finds the slice again.

#include "onnx/builder.hpp"

namespace clarion::onnx {

/// Integers whose value at some coordinates is `start` plus each coordinate times its step.
struct Progression {
    Dimension start;
    /// For each axis; 0 for one of size 1.
    Integers steps;
};

/// Empty unless the steps that make the tensor show it to be one.
std::optional<Progression> progression_of(const Operand& integers);
/// The same for one position along the last axis, which keeps a step of 0.
std::optional<Progression> progression_of_column(const Operand& integers, std::int64_t column);

}  // namespace clarion::onnx
