#pragma once

#include "core/device_profile.hpp"
#include "graph.hpp"

#include <gtest/gtest.h>

namespace clarion::testing {

using Tensors = std::map<std::string, Tensor>;

/// The engine of CLARION_DEVICE, which all tests of a process share.
const Engine& test_engine();

inline constexpr std::array matrix_units{MatrixInstruction::dpas_8, MatrixInstruction::dpas_16,
                                         MatrixInstruction::wmma, MatrixInstruction::mfma};
/// The same device, as if it had that unit.
const Engine& emulating_engine(MatrixInstruction unit);

/// The inside reference: no optimisation, plain kernels, f32.
CompileOptions plain_options();

/// Uploads the inputs, executes, and reads every output of the program.
Tensors run(const Program& program, Network& network, const Tensors& inputs,
            const Engine& engine = test_engine());

/// Floats must agree to a relative error in each batch item, and exactly where they are not finite.
/// Integers must be equal.
::testing::AssertionResult is_close(const Tensor& result, const Tensor& reference, double tolerance = 1e-4);

}  // namespace clarion::testing
