// Stands in for libOpenCL.so.1, which it opens on first use. Without one there are no platforms.
// If a wheel fails to link for want of a function, add it to the list.

#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>
#include <dlfcn.h>

#include <tuple>

namespace {

template <typename Function>
struct Signature;

template <typename Returned, typename... Taken>
struct Signature<Returned(Taken...)> {
    using Result = Returned;
    using Parameters = std::tuple<Taken...>;
};

/// As with linking, what the process has loaded already comes first.
void* find(const char* name) {
    if (void* const loaded = dlsym(RTLD_DEFAULT, name)) return loaded;
    static void* const loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    return loader ? dlsym(loader, name) : nullptr;
}

template <typename Result>
Result failure() {
    if constexpr (std::is_same_v<Result, cl_int>)
        return CL_INVALID_PLATFORM;
    else
        return Result();
}

}  // namespace

#define LIST_1(item, name) item(name, 0)
#define LIST_2(item, name) LIST_1(item, name), item(name, 1)
#define LIST_3(item, name) LIST_2(item, name), item(name, 2)
#define LIST_4(item, name) LIST_3(item, name), item(name, 3)
#define LIST_5(item, name) LIST_4(item, name), item(name, 4)
#define LIST_6(item, name) LIST_5(item, name), item(name, 5)
#define LIST_7(item, name) LIST_6(item, name), item(name, 6)
#define LIST_8(item, name) LIST_7(item, name), item(name, 7)
#define LIST_9(item, name) LIST_8(item, name), item(name, 8)
#define LIST_10(item, name) LIST_9(item, name), item(name, 9)
#define LIST_11(item, name) LIST_10(item, name), item(name, 10)
#define LIST_12(item, name) LIST_11(item, name), item(name, 11)
#define LIST_13(item, name) LIST_12(item, name), item(name, 12)
#define LIST_14(item, name) LIST_13(item, name), item(name, 13)

#define RESULT(name) Signature<decltype(name)>::Result
#define PARAMETER(name, index) std::tuple_element_t<index, Signature<decltype(name)>::Parameters> p##index
#define ARGUMENT(name, index) p##index
#define FORWARD(name, count)                                                                                 \
    RESULT(name) name(LIST_##count(PARAMETER, name)) {                                                       \
        static const auto function = reinterpret_cast<decltype(&(name))>(find(#name));                       \
        return function ? function(LIST_##count(ARGUMENT, name)) : failure<RESULT(name)>();                  \
    }

FORWARD(clBuildProgram, 6)
FORWARD(clCompileProgram, 9)
FORWARD(clCreateBuffer, 5)
FORWARD(clCreateCommandQueue, 4)
FORWARD(clCreateContext, 6)
FORWARD(clCreateContextFromType, 5)
FORWARD(clCreateImage, 6)
FORWARD(clCreateImage2D, 8)
FORWARD(clCreateKernel, 3)
FORWARD(clCreateKernelsInProgram, 4)
FORWARD(clCreateProgramWithBinary, 7)
FORWARD(clCreateProgramWithSource, 5)
FORWARD(clCreateSubBuffer, 5)
FORWARD(clCreateUserEvent, 2)
FORWARD(clEnqueueBarrier, 1)
FORWARD(clEnqueueBarrierWithWaitList, 4)
FORWARD(clEnqueueCopyBuffer, 9)
FORWARD(clEnqueueCopyBufferRect, 13)
FORWARD(clEnqueueCopyBufferToImage, 9)
FORWARD(clEnqueueCopyImage, 9)
FORWARD(clEnqueueCopyImageToBuffer, 9)
FORWARD(clEnqueueFillBuffer, 9)
FORWARD(clEnqueueFillImage, 8)
FORWARD(clEnqueueMapBuffer, 10)
FORWARD(clEnqueueMapImage, 12)
FORWARD(clEnqueueMarker, 2)
FORWARD(clEnqueueMarkerWithWaitList, 4)
FORWARD(clEnqueueMigrateMemObjects, 7)
FORWARD(clEnqueueNDRangeKernel, 9)
FORWARD(clEnqueueReadBuffer, 9)
FORWARD(clEnqueueReadBufferRect, 14)
FORWARD(clEnqueueReadImage, 11)
FORWARD(clEnqueueSVMFree, 8)
FORWARD(clEnqueueSVMMap, 8)
FORWARD(clEnqueueSVMMemFill, 8)
FORWARD(clEnqueueSVMMemcpy, 8)
FORWARD(clEnqueueSVMUnmap, 5)
FORWARD(clEnqueueUnmapMemObject, 6)
FORWARD(clEnqueueWaitForEvents, 3)
FORWARD(clEnqueueWriteBuffer, 9)
FORWARD(clEnqueueWriteBufferRect, 14)
FORWARD(clEnqueueWriteImage, 11)
FORWARD(clFinish, 1)
FORWARD(clFlush, 1)
FORWARD(clGetCommandQueueInfo, 5)
FORWARD(clGetContextInfo, 5)
FORWARD(clGetDeviceIDs, 5)
FORWARD(clGetDeviceInfo, 5)
FORWARD(clGetEventInfo, 5)
FORWARD(clGetEventProfilingInfo, 5)
FORWARD(clGetExtensionFunctionAddressForPlatform, 2)
FORWARD(clGetImageInfo, 5)
FORWARD(clGetKernelArgInfo, 6)
FORWARD(clGetKernelInfo, 5)
FORWARD(clGetKernelWorkGroupInfo, 6)
FORWARD(clGetMemObjectInfo, 5)
FORWARD(clGetPlatformIDs, 3)
FORWARD(clGetPlatformInfo, 5)
FORWARD(clGetProgramBuildInfo, 6)
FORWARD(clGetProgramInfo, 5)
FORWARD(clGetSupportedImageFormats, 6)
FORWARD(clLinkProgram, 9)
FORWARD(clReleaseCommandQueue, 1)
FORWARD(clReleaseContext, 1)
FORWARD(clReleaseDevice, 1)
FORWARD(clReleaseEvent, 1)
FORWARD(clReleaseKernel, 1)
FORWARD(clReleaseMemObject, 1)
FORWARD(clReleaseProgram, 1)
FORWARD(clRetainCommandQueue, 1)
FORWARD(clRetainContext, 1)
FORWARD(clRetainDevice, 1)
FORWARD(clRetainEvent, 1)
FORWARD(clRetainKernel, 1)
FORWARD(clRetainMemObject, 1)
FORWARD(clRetainProgram, 1)
FORWARD(clSVMAlloc, 4)
FORWARD(clSVMFree, 2)
FORWARD(clSetEventCallback, 4)
FORWARD(clSetKernelArg, 4)
FORWARD(clSetKernelArgSVMPointer, 3)
FORWARD(clSetKernelExecInfo, 4)
FORWARD(clSetMemObjectDestructorCallback, 3)
FORWARD(clSetUserEventStatus, 2)
FORWARD(clWaitForEvents, 2)
