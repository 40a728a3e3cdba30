#pragma once

#include "onnx/operators.hpp"

namespace clarion::onnx {

/// The user's layer for an operator, by its name with or without its domain. Null if there is none.
const CustomLayer* find_custom_layer(const Model& model, const Node& node);

/// An output has the type that the model declares for it, and otherwise that of the first input.
Results lower_custom(const CustomLayer& layer, const Model& model, const Node& node, Builder& builder,
                     const std::vector<std::optional<Operand>>& given);

}  // namespace clarion::onnx
