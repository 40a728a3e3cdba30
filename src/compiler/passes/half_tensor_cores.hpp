#pragma once

#include "compiler/passes/passes.hpp"

namespace clarion {

/// True if tensor cores will multiply this operand as f16. Passes then put speed before the exact reach of
/// a NaN, which may spread but never vanishes.
inline bool meets_half_tensor_cores(const Compilation& compilation, const Result& operand) {
    const Precision precision = compilation.options.precision;
    return !compilation.target.device.matrix_instructions.empty() &&
           (precision == Precision::f16 ||
            (precision == Precision::model && operand.layout.element == ElementType::f16));
}

}  // namespace clarion
