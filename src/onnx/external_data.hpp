#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace clarion::onnx {

/// Reads the `size` bytes of a tensor from the file that its `external_data` entries name, which must lie
/// in or below the model's folder.
std::vector<std::byte> read_external_data(const std::filesystem::path& model,
                                          const std::map<std::string, std::string>& entries,
                                          std::uint64_t size);

}  // namespace clarion::onnx
