#pragma once

// This executable defines the OpenCL functions that matter here, notes each call, and passes it on.

#include <cstdint>
#include <string>
#include <vector>

namespace clarion::testing {

struct Call {
    std::string function;
    /// Each argument, if it is a pointer or an integer.
    std::vector<std::uintptr_t> arguments;
};

/// The calls of this thread since the last time.
std::vector<Call> take_calls();

}  // namespace clarion::testing
