#pragma once

#include <clarion/export.hpp>

#include <stdexcept>
#include <string>

namespace clarion {

enum class ErrorCode {
    invalid_argument = 1,  ///< The call, the topology or the bound memory is wrong.
    invalid_file,          ///< A file cannot be read or written, or is damaged.
    unsupported,           ///< Valid, but beyond Clarion or this device.
    no_device,
    out_of_memory,
    build_failed,  ///< The driver refused a kernel; see `Error::log`.
    device_failed,
    needs_samples,  ///< A model can be imported only with `OnnxOptions::sample_inputs`.
    cancelled,
};

/// The one exception type that Clarion throws. `what()` is a whole message, the node's name included.
class CLARION_API Error : public std::runtime_error {
public:
    Error(ErrorCode code, const std::string& message, std::string node = {}, std::string log = {});

    ErrorCode code() const noexcept { return code_; }
    /// The node at fault, or empty.
    const std::string& node() const noexcept { return node_; }
    /// The driver's output for a failed build, or empty.
    const std::string& log() const noexcept { return log_; }

private:
    ErrorCode code_;
    std::string node_;
    std::string log_;
};

}  // namespace clarion
