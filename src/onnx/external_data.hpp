#pragma once

#include <clarion/tensor.hpp>

#include <filesystem>

namespace clarion::onnx {

/// Reads or maps a tensor from the file that its `external_data` entries name, which must lie in or below the
/// model's folder.
Tensor read_external_data(const std::filesystem::path& model,
                          const std::map<std::string, std::string>& entries, const TensorType& type);

}  // namespace clarion::onnx
