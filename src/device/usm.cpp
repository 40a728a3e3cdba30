#include "device/usm.hpp"

namespace clarion {

std::shared_ptr<const UsmCalls> find_usm_calls(cl_platform_id platform) {
    const auto find = [&]<typename Function>(Function& function, const char* name) {
        function = reinterpret_cast<Function>(clGetExtensionFunctionAddressForPlatform(platform, name));
        return function != nullptr;
    };
    auto calls = std::make_shared<UsmCalls>();
    const bool has_all =
        find(calls->allocate_host, "clHostMemAllocINTEL") &&
        find(calls->allocate_shared, "clSharedMemAllocINTEL") &&
        find(calls->allocate_device, "clDeviceMemAllocINTEL") && find(calls->free, "clMemFreeINTEL") &&
        find(calls->describe, "clGetMemAllocInfoINTEL") &&
        find(calls->set_argument, "clSetKernelArgMemPointerINTEL") &&
        find(calls->copy, "clEnqueueMemcpyINTEL") && find(calls->fill, "clEnqueueMemFillINTEL");
    return has_all ? calls : nullptr;
}

}  // namespace clarion
