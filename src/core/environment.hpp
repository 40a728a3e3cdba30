#pragma once

#include <string>

namespace clarion {

/// Every environment variable that Clarion reads. One that is not set is empty.
struct Environment {
    /// CLARION_DEVICE: the default of `EngineOptions::device`.
    std::string device;

    static Environment read();
};

}  // namespace clarion
