#pragma once

#include "onnx/model.hpp"

#include <filesystem>

namespace clarion::onnx {

/// Reads a ModelProto with its external data. Errors do not repeat the path.
Model read_model(const std::filesystem::path& path);

/// Reads a TensorProto, the format of ONNX's test data. Errors do not repeat the path.
Tensor read_tensor(const std::filesystem::path& path);

}  // namespace clarion::onnx
