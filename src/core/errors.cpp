#include "core/errors.hpp"

namespace clarion {

Error::Error(ErrorCode code, const std::string& message, std::string node, std::string log)
    : std::runtime_error(node.empty() ? message : fmt::format("node '{}': {}", node, message)),
      code_(code),
      node_(std::move(node)),
      log_(std::move(log)) {}

}  // namespace clarion
