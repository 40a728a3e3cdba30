#pragma once

// To add an operator, write its lowering in the file of its family under operators/, and add a row to the
// table at the end of that file.

#include "onnx/call.hpp"
#include "onnx/idioms.hpp"

namespace clarion::onnx {

/// The values of a node's outputs, in order. Optional ones at the end may be left out.
struct Results : std::vector<Operand> {
    using vector::vector;
    Results(std::vector<Operand> all) : vector(std::move(all)) {}
    Results(Operand only) : vector{only} {}
};

using Lowering = Results (*)(Call& call);
using OperatorTable = std::map<std::string, Lowering>;

OperatorTable activation_operators();
OperatorTable arithmetic_operators();
OperatorTable attention_operators();
OperatorTable contraction_operators();
OperatorTable control_operators();
OperatorTable detection_operators();
OperatorTable gather_operators();
OperatorTable generator_operators();
OperatorTable linear_attention_operators();
OperatorTable loss_operators();
OperatorTable microsoft_operators();
OperatorTable normalization_operators();
OperatorTable packing_operators();
OperatorTable quantization_operators();
OperatorTable recurrent_operators();
OperatorTable reduction_operators();
OperatorTable resize_operators();
OperatorTable sampling_operators();
OperatorTable scatter_operators();
OperatorTable selection_operators();
OperatorTable sequence_operators();
OperatorTable shape_operators();
OperatorTable signal_operators();
OperatorTable slicing_operators();
OperatorTable token_operators();
OperatorTable transposed_operators();
OperatorTable window_operators();

/// The lowering of an operator that is one pointwise function of its inputs.
template <Function Applied>
Results pointwise(Call& call) {
    return call.builder().add(Pointwise{Applied}, call.inputs());
}

}  // namespace clarion::onnx
