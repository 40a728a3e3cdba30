#pragma once

#include <clarion/inspect.hpp>

namespace clarion {

/// One kernel at one precision, held to the plain build.
struct KernelCheck {
    std::string trial;
    std::string kernel;
    Precision precision = Precision::model;
    double error = 0;
    /// Empty if all is right.
    std::string fault;
};

/// Tries every kernel that can run some node of a few small topologies, and tells of each as it ends.
void check_kernels(const Engine& engine, const std::function<void(const KernelCheck&)>& report);

/// Of one large node of each common kind, in f16 on a GPU and in f32 on a CPU.
Profile measure_kernels(const Engine& engine);

}  // namespace clarion
