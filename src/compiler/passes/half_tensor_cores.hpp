#pragma once

#include "compiler/passes/passes.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {

/// True if contractions read this operand as f16 or bf16.
inline bool is_read_as_halves(const Compilation& compilation, const Result& operand) {
    const Precision precision = compilation.options.precision;
    return precision == Precision::model ? size_of(operand.layout.element) == 2
                                         : precision == Precision::f16 || precision == Precision::bf16;
}

/// True if tensor cores will multiply it so. Passes then put speed before the exact reach of a NaN, as
/// docs/limits.md lists.
inline bool meets_half_tensor_cores(const Compilation& compilation, const Result& operand) {
    return is_read_as_halves(compilation, operand) && !compilation.target.device.matrix_instructions.empty();
}

/// The elements in the 16 bytes that tensor cores would copy of this operand, or 0 if they would not take it.
inline std::int64_t tensor_core_chunk(const Compilation& compilation, const Result& operand) {
    const DeviceProfile& device = compilation.target.device;
    const ElementType element = operand.layout.element;
    if (is_byte(element)) return device.matrix_instructions.empty() ? 0 : 16;
    if (!is_float(element)) return 0;
    if (meets_half_tensor_cores(compilation, operand)) return 8;
    // Only on Hopper is f32 always faster in parts.
    return compilation.options.precision != Precision::f32 && device.has(MatrixInstruction::wgmma) ? 4 : 0;
}

/// Only NVIDIA's tensor cores, and their emulation, have kernels for several layers.
inline bool can_join_layers(const Compilation& compilation) {
    return compilation.target.device.has(MatrixInstruction::mma_sync) ||
           contains(compilation.options.forced_kernels, "contraction_emulated");
}

}  // namespace clarion
