#pragma once

#include <string_view>

namespace clarion {

/// The text of a file in this folder, such as "contraction/tiled.cl"; empty if there is none.
std::string_view kernel_file(std::string_view path);

}  // namespace clarion
