#pragma once

#include "compiler/passes/passes.hpp"
#include "core/utility.hpp"

namespace clarion {

/// True if contractions read this operand as f16 or bf16.
inline bool is_read_as_halves(const Compilation& compilation, const Result& operand) {
    const Precision precision = compilation.options.precision;
    return precision == Precision::model ? size_of(operand.layout.element) == 2
                                         : precision == Precision::f16 || precision == Precision::bf16;
}

/// True if tensor cores will multiply it so. Passes then put speed before the exact reach of a NaN, which may
/// spread but never vanishes.
inline bool meets_half_tensor_cores(const Compilation& compilation, const Result& operand) {
    return is_read_as_halves(compilation, operand) && !compilation.target.device.matrix_instructions.empty();
}

/// Only NVIDIA's tensor cores, and their emulation, have kernels for several layers.
inline bool can_join_layers(const Compilation& compilation) {
    return compilation.target.device.has(MatrixInstruction::mma_sync) ||
           contains(compilation.options.forced_kernels, "contraction_emulated");
}

}  // namespace clarion
