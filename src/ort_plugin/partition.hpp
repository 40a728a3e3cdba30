#pragma once

#include "ort_plugin/device_tensors.hpp"
#include "ort_plugin/fitted_variants.hpp"

namespace clarion::ort {

/// Runs one fused node. Thread-safe.
class Partition : public OrtNodeComputeInfo {
public:
    /// `tensors` is null if the session keeps all tensors on the host.
    Partition(Ort::ConstNode fused, std::unique_ptr<FittedVariants> variants, DeviceTensors* tensors);

private:
    void run(Ort::KernelContext context);
    /// Empty for a tensor on the host.
    std::optional<Memory> device_memory(Ort::ConstValue tensor) const;
    Tensor read(Ort::ConstValue tensor) const;
    void bind(const Port& input, Ort::ConstValue tensor, Network& network) const;

    /// In the order of the fused node's.
    std::vector<std::string> inputs_;
    std::vector<std::string> outputs_;
    std::unique_ptr<FittedVariants> variants_;
    DeviceTensors* tensors_;
};

}  // namespace clarion::ort
