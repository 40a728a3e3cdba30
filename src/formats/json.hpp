#pragma once

// Slow to compile: include it only where JSON is read or written.

#include <nlohmann/json.hpp>

namespace clarion {

using Json = nlohmann::ordered_json;

/// Valid JSON whatever the strings hold: bytes that are not UTF-8 become U+FFFD. An indent of -1 gives one
/// line.
inline std::string to_text(const Json& json, int indent = 2) {
    return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace clarion
