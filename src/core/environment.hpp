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

    static Environment read();
};

}  // namespace clarion
