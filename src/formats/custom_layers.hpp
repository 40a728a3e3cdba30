#pragma once

#include "core/custom_layer.hpp"

#include <filesystem>

namespace clarion {

/// Reads the `CustomLayer` elements of an XML file, with the OpenCL sources that they name.
CustomLayers read_custom_layers(const std::filesystem::path& path);

}  // namespace clarion
