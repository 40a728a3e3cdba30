#pragma once

#include <cstdint>
#include <string>

namespace clarion {

/// One kernel as a driver builds it, alone or with others in one program.
struct KernelCode {
    /// Equal for equal code, and different otherwise, unless the kernel stands alone.
    std::string entry_point;
    /// Declares no name that another kernel has.
    std::string text;
    std::int64_t items = 1;
    /// The groups that should fit on a compute unit at once, which limits the kernel's registers; or 0.
    std::int64_t resident_groups = 0;
    bool needs_sm_90a = false;
    /// A whole program, with no prelude and with build options of its own.
    bool stands_alone = false;
    std::string options;
};

}  // namespace clarion
