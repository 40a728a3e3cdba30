#pragma once

// Values that depend on a condition which only a run can tell.

#include "onnx/builder.hpp"

#include <functional>

namespace clarion::onnx {

/// Two values that no one tensor can stand for, mostly since their ranks differ. Their users are lowered once
/// for each, until the results agree again.
struct Fork {
    /// A boolean of rank 0.
    Operand condition;
    Operand if_true;
    Operand if_false;
};

/// One of two values of any kind. Nodes that only the other needs do not run.
Operand choose(const Operand& condition, const Operand& if_true, const Operand& if_false);

using Inputs = std::vector<std::optional<Operand>>;

/// Lowers a node for each value that its inputs may have. A case for which it is invalid fails in a run.
std::vector<Operand> for_each_case(const Inputs& inputs,
                                   const std::function<std::vector<Operand>(const Inputs&)>& lower);

/// A value as an output has it, which `name_of_rank` describes.
struct Published {
    Operand tensor;
    std::optional<Operand> rank;
};
/// Empty for a sequence.
std::optional<Published> publish(const Operand& value);

}  // namespace clarion::onnx
