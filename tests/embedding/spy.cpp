#include "spy.hpp"

#include <CL/cl_ext.h>
#include <dlfcn.h>

#include <utility>

namespace clarion::testing {
namespace {

thread_local std::vector<Call> calls;

template <typename Argument>
std::uintptr_t number_of(Argument argument) {
    if constexpr (std::is_pointer_v<Argument>)
        return reinterpret_cast<std::uintptr_t>(argument);
    else
        return static_cast<std::uintptr_t>(argument);
}

template <typename Function>
auto pass_on(Function* function, const char* name, auto... arguments) {
    calls.push_back({name, {number_of(arguments)...}});
    return function(arguments...);
}

decltype(&clEnqueueMemcpyINTEL) driver_copy;

cl_int noted_copy(cl_command_queue queue, cl_bool blocks, void* target, const void* source, std::size_t bytes,
                  cl_uint count, const cl_event* waits, cl_event* event) {
    return pass_on(driver_copy, "clEnqueueMemcpyINTEL", queue, blocks, target, source, bytes, count, waits,
                   event);
}

}  // namespace

std::vector<Call> take_calls() { return std::exchange(calls, {}); }

}  // namespace clarion::testing

#define PASS_ON(name, ...)                                                                                   \
    clarion::testing::pass_on(reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name)), #name,           \
                              __VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char* name) {
    void* const function = PASS_ON(clGetExtensionFunctionAddressForPlatform, platform, name);
    if (function == nullptr || std::string_view(name) != "clEnqueueMemcpyINTEL") return function;
    clarion::testing::driver_copy = reinterpret_cast<decltype(&clEnqueueMemcpyINTEL)>(function);
    return reinterpret_cast<void*>(clarion::testing::noted_copy);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host, cl_int* status) {
    return PASS_ON(clCreateBuffer, context, flags, bytes, host, status);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t bytes, const void* value) {
    return PASS_ON(clSetKernelArg, kernel, index, bytes, value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                              const size_t* global, const size_t* local, cl_uint count, const cl_event* waits,
                              cl_event* event) {
    return PASS_ON(clEnqueueNDRangeKernel, queue, kernel, axes, offset, global, local, count, waits, event);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* waits,
                                   cl_event* event) {
    return PASS_ON(clEnqueueMarkerWithWaitList, queue, count, waits, event);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* waits,
                                    cl_event* event) {
    return PASS_ON(clEnqueueBarrierWithWaitList, queue, count, waits, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes,
                           void* target, cl_uint count, const cl_event* waits, cl_event* event) {
    return PASS_ON(clEnqueueReadBuffer, queue, buffer, blocks, offset, bytes, target, count, waits, event);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
