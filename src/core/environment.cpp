#include "core/environment.hpp"

#include <cstdlib>

namespace clarion {
namespace {

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

}  // namespace

Environment Environment::read() { return {.device = variable("CLARION_DEVICE")}; }

}  // namespace clarion
