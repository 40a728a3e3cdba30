#pragma once

// The options of the build that others are held to, and of those on the way to it.

#include <clarion/program.hpp>

namespace clarion {

CompileOptions with_plain_kernels(CompileOptions options);
/// Leaves on the first `count` optimizations, as far as they were on. Trimming only saves time.
CompileOptions with_first_optimizations(CompileOptions options, std::size_t count);
CompileOptions plain_build(CompileOptions options);

}  // namespace clarion
