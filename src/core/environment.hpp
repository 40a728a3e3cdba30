#pragma once

#include <string>

namespace clarion {

/// Every environment variable that Clarion reads. One that is not set is empty.
struct Environment {
    /// CLARION_DEVICE: the default of `EngineOptions::device`.
    std::string device;
    /// CLARION_CACHE_DIR: the default of `EngineOptions::cache_folder`.
    std::string cache_folder;
    /// XDG_CACHE_HOME, else .cache under HOME.
    std::string user_cache_folder;
    /// CLARION_TRACE: the trace level of every network.
    std::string trace;
    /// CLARION_NVIDIA_CAPABILITY: the latest of NVIDIA's generations whose features are used, such as 86.
    std::string nvidia_capability;

    static Environment read();
};

}  // namespace clarion
