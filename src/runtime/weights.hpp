#pragma once

#include "runtime/engine.hpp"
#include "runtime/primitive_instance.hpp"

namespace clarion {

/// A model's packed weights on the device, which all its segments and schedules share. They grow only while
/// the model is being compiled.
struct Weights {
    /// Throws unless the device has room for a program's preparation.
    static void require_room(const Device& device, const CompiledProgram& program);
    /// Runs a program's preparation, and keeps what it makes. A call that throws changes nothing.
    void prepare(const Engine::Impl& engine, const CompiledProgram& program,
                 const std::vector<BuiltKernel>& kernels);

    WeightIndex index;
    std::vector<DeviceBuffer> blocks;
};

}  // namespace clarion
