#include "core/environment.hpp"

#include <cstdlib>

namespace clarion {
namespace {

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

std::string find_user_cache_folder() {
    if (std::string folder = variable("XDG_CACHE_HOME"); !folder.empty()) return folder;
    const std::string home = variable("HOME");
    return home.empty() ? "" : home + "/.cache";
}

}  // namespace

Environment Environment::read() {
    return {.device = variable("CLARION_DEVICE"),
            .cache_folder = variable("CLARION_CACHE_DIR"),
            .user_cache_folder = find_user_cache_folder(),
            .trace = variable("CLARION_TRACE"),
            .nvidia_capability = variable("CLARION_NVIDIA_CAPABILITY")};
}

}  // namespace clarion
