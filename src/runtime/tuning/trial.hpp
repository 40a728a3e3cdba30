#pragma once

#include "runtime/primitive_instance.hpp"

namespace clarion {

/// One plan for one problem, as a program whose inputs and output are the problem's. Weights are packed in
/// its preparation. A stage of a megakernel is repeated inside one, since a launch would hide its time.
struct Trial {
    Trial(const Problem& problem, const KernelPlan& plan);

    CompiledProgram program;
    std::int64_t repeats = 1;
};

/// Runs the trials of one problem on noise, and checks each against the first.
class TestBench {
public:
    /// `tools` are the built `tuning_tools()`.
    TestBench(const Device& device, const std::vector<BuiltKernel>& tools, const Problem& problem);

    /// The seconds of one repeat, or nothing for a wrong result. `kernels` are the trial's, built.
    std::optional<double> run(const Trial& trial, const std::vector<BuiltKernel>& kernels);

private:
    DeviceBuffer zeros(std::int64_t bytes) const;
    Kernel tool_for(std::size_t tool, const DeviceBuffer& tensor, ElementType element) const;
    bool matches_reference(const DeviceBuffer& output) const;

    const Device& device_;
    const std::vector<BuiltKernel>& tools_;
    const Problem& problem_;
    Queue queue_;
    std::vector<DeviceBuffer> inputs_;
    DeviceBuffer reference_;
};

std::vector<KernelCode> tuning_tools();

/// True for the types that a test bench can fill with noise, and compare.
bool is_checkable(ElementType element);

}  // namespace clarion
