#pragma once

// To add an operator, write its lowering in the file of its family under operators/, and add a row to the
// table at the end of that file.

#include "onnx/call.hpp"

namespace clarion::onnx {

/// The values of a node's outputs, in order. Optional ones at the end may be left out.
struct Results : std::vector<Operand> {
    using vector::vector;
    Results(Operand only) : vector{only} {}
};

using Lowering = Results (*)(Call& call);
using OperatorTable = std::map<std::string_view, Lowering>;

OperatorTable activation_operators();
OperatorTable arithmetic_operators();
OperatorTable attention_operators();
OperatorTable contraction_operators();
OperatorTable gather_operators();
OperatorTable generator_operators();
OperatorTable normalization_operators();
OperatorTable reduction_operators();
OperatorTable resize_operators();
OperatorTable shape_operators();
OperatorTable slicing_operators();
OperatorTable window_operators();

/// The lowering of an operator that is one pointwise function of its inputs.
template <Function Applied>
Results pointwise(Call& call) {
    return call.builder().add(Pointwise{Applied}, call.inputs());
}

}  // namespace clarion::onnx
