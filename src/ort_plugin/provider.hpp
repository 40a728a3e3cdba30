#pragma once

#include "ort_plugin/context_nodes.hpp"
#include "ort_plugin/partition.hpp"

namespace clarion::ort {

/// The provider of one session.
class Provider : public OrtEp {
public:
    /// `device` is the index of the device that was selected, which the option "device" overrides. `tensors`
    /// is that device's allocator if the session keeps its tensors there, and otherwise null.
    Provider(const OrtSessionOptions* session, const OrtLogger* logger, const std::string& device,
             DeviceTensors* tensors);

private:
    struct Options;
    Provider(const Options& options, const OrtLogger* logger, DeviceTensors* tensors);

    void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* support) const;
    std::unique_ptr<Variants> compile(Ort::ConstGraph graph, Ort::ConstNode fused,
                                      Ort::Node& context_node) const;

    const OrtLogger* logger_;
    DeviceTensors* tensors_;
    Engine engine_;
    CompileOptions compile_options_;
    std::int64_t pinned_shapes_;
    ContextOptions context_options_;
};

}  // namespace clarion::ort
