#pragma once

#include "ort_plugin/claims.hpp"
#include "ort_plugin/context_nodes.hpp"
#include "ort_plugin/partition.hpp"

namespace clarion::ort {

/// ONNX Runtime's major and minor version.
using Release = std::pair<int, int>;

/// The provider of one session.
class Provider : public OrtEp {
public:
    /// `device` is the index of the device that was selected, which the option "device" overrides. `tensors`
    /// is that device's allocator if the session keeps its tensors there, and otherwise null.
    Provider(const OrtSessionOptions* session, const OrtLogger* logger, Release release,
             const std::string& device, DeviceTensors* tensors);

private:
    struct Options;
    struct LeftNode {
        std::string message;
        bool is_heavy = false;
    };

    Provider(const Options& options, const OrtLogger* logger, Release release, DeviceTensors* tensors);

    bool partitions_branches_of(Ort::ConstNode node) const;
    void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* support);
    void leave(Ort::ConstGraph graph, const std::vector<Claims::Refusal>& refusals,
               OrtEpGraphSupportInfo* support);
    void report(const std::vector<LeftNode>& left) const;
    std::unique_ptr<FittedVariants> compile(Ort::ConstGraph graph, Ort::ConstNode fused,
                                            Ort::Node& context_node);
    std::unique_ptr<Variants> compile_saved(Ort::ConstGraph graph, Ort::ConstNode fused,
                                            Ort::Node& context_node) const;

    const OrtLogger* logger_;
    DeviceTensors* tensors_;
    Engine engine_;
    CompileOptions compile_options_;
    ContextOptions context_options_;
    Abilities abilities_;
    Ort::KernelRegistry branch_registry_;
    FusedNodes fused_in_branches_;
    /// For each If, what its branches leave. That holds only if the If is not claimed whole after all.
    std::map<std::string, std::vector<LeftNode>> left_in_branches_;
    /// The graph that was last claimed from. Its partitions are compiled next, and do not tell these.
    struct {
        bool is_branch = false;
        std::vector<std::string> inputs;
    } offered_;
};

}  // namespace clarion::ort
