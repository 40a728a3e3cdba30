#pragma once

// For tests of what the compiler makes of a graph for a Hopper card, which need not be there. The graph tests
// check results.

#include "compiler/compiler.hpp"
#include "core/utility.hpp"
#include "tests/graphs/graph.hpp"
#include "tests/kernels/profiles.hpp"

#include <gtest/gtest.h>

namespace clarion::testing {

using Names = std::vector<std::string>;

inline Target hopper() { return {named_profiles().at("h200")}; }

inline CompileOptions halves(std::set<std::string> disabled = {}) {
    return {
        .precision = Precision::f16, .convert_ports = true, .disabled_optimizations = std::move(disabled)};
}

inline Names kernels_of(const std::vector<Step>& steps) {
    return map(steps, [](const Step& step) { return step.selected.info.kernel; });
}

}  // namespace clarion::testing
