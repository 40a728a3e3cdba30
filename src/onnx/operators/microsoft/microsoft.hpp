#pragma once

// The domain com.microsoft, whose operators ONNX Runtime's optimiser and quantiser write into models. The
// tables here leave the domain out of their names.

#include "onnx/operators.hpp"

namespace clarion::onnx::microsoft {

OperatorTable attention_operators();
OperatorTable fused_operators();
OperatorTable normalization_operators();
OperatorTable packed_operators();
OperatorTable quantized_operators();

/// From [batch, spatial..., channels], and back.
Operand channels_first(const Operand& image);
Operand channels_last(const Operand& image);
/// Adds the input of that index, if the node has it.
Operand plus_input(Call& call, std::size_t index, const Operand& value);
/// The rest of Attention and QAttention, given their queries, keys and values side by side.
Results attend_to_projections(Call& call, const Operand& projections, const std::optional<Operand>& mask,
                              const std::optional<Operand>& past, const std::optional<Operand>& bias = {});

}  // namespace clarion::onnx::microsoft
