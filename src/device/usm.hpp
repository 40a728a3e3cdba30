#pragma once

// The functions of cl_intel_unified_shared_memory, for this folder only.

#include <CL/cl_ext.h>

#include <memory>

namespace clarion {

struct UsmCalls {
    decltype(&clHostMemAllocINTEL) allocate_host;
    decltype(&clSharedMemAllocINTEL) allocate_shared;
    decltype(&clDeviceMemAllocINTEL) allocate_device;
    decltype(&clMemFreeINTEL) free;
    decltype(&clGetMemAllocInfoINTEL) describe;
    decltype(&clSetKernelArgMemPointerINTEL) set_argument;
    decltype(&clEnqueueMemcpyINTEL) copy;
    decltype(&clEnqueueMemFillINTEL) fill;
};

/// Null unless the platform has them all.
std::shared_ptr<const UsmCalls> find_usm_calls(cl_platform_id platform);

}  // namespace clarion
