#pragma once

#include "core/custom_layer.hpp"

#include <filesystem>

namespace clarion {

/// Reads the `CustomLayer` elements of an XML file, with the OpenCL sources that they name.
CustomLayers read_custom_layers(const std::filesystem::path& path);
/// The same for several files, no two of which may have a layer of one name.
CustomLayers read_custom_layer_files(const std::vector<std::filesystem::path>& paths);

}  // namespace clarion
