#pragma once

#include "runtime/program.hpp"

namespace clarion {

/// Compiles and builds a program. Where the driver refuses a kernel that has an alternative and was not
/// forced, it warns and compiles again without it. It shares `weights`, and adds those that they lack.
std::shared_ptr<Program::Impl> build_program(const std::shared_ptr<Engine::Impl>& engine,
                                             const Topology& topology, CompileOptions options,
                                             const std::shared_ptr<Weights>& weights);

}  // namespace clarion
