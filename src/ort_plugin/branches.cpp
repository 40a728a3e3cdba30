#include "ort_plugin/branches.hpp"

#include <algorithm>

namespace clarion::ort {

bool is_capturing_if(Ort::ConstNode node) {
    return node.GetOperatorType() == "If" &&
           !std::ranges::all_of(node.GetImplicitInputs(), &Ort::ConstValueInfo::IsConstantInitializer);
}

Ort::KernelRegistry make_branch_registry() {
    constexpr int beyond_any_opset = 1000;
    const Ort::KernelDef definition = Ort::KernelDefBuilder()
                                          .SetDomain("")
                                          .SetOperatorType("If")
                                          .SetSinceVersion(1, beyond_any_opset)
                                          .SetExecutionProvider(provider_name)
                                          .SetInputMemType(0, OrtMemTypeCPUInput)
                                          .Build();
    const auto create = [](void*, const OrtKernelInfo* info, OrtKernelImpl** kernel) {
        return Ort::GetEpApi().CreateIfKernel(info, kernel);
    };
    Ort::KernelRegistry registry;
    check(registry.AddKernel(definition, create, nullptr));
    return registry;
}

}  // namespace clarion::ort
