#pragma once

#include "kernel_selector/plan.hpp"

namespace clarion {

/// Equal for two primitives exactly if all their fields are.
std::string primitive_key(const Primitive& primitive);

/// One line of text that is equal for two problems on one device exactly if the same kernels serve both.
std::string problem_key(const Problem& problem);

}  // namespace clarion
