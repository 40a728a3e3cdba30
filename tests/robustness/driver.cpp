#include "tests/robustness/driver.hpp"

#include <CL/cl.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

/// The loader's function of this name.
#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

namespace clarion::testing {
namespace {

Mischief* mischief = nullptr;
std::atomic<std::int64_t> objects = 0;

bool strikes(Call kind) { return mischief && mischief->failing == kind && mischief->countdown-- == 0; }

std::optional<SmallDevice> small_device() {
    if (mischief) return mischief->device;
    const char* const items = std::getenv("CLARION_TEST_ITEMS");
    return items ? std::optional(SmallDevice{.items = std::stoul(items)}) : std::nullopt;
}

std::size_t most_kernel_items() {
    if (mischief && mischief->kernel_items > 0) return mischief->kernel_items;
    if (const char* const items = std::getenv("CLARION_TEST_KERNEL_ITEMS")) return std::stoul(items);
    return small_device() ? small_device()->items : SIZE_MAX;
}

template <typename Function, typename... Arguments>
auto create(Call kind, cl_int* status, Function function, Arguments... arguments) {
    decltype(function(arguments..., status)) object = nullptr;
    if (!strikes(kind))
        object = function(arguments..., status);
    else if (status)
        *status = kind == Call::allocation ? CL_MEM_OBJECT_ALLOCATION_FAILURE : CL_OUT_OF_HOST_MEMORY;
    objects += object != nullptr;
    return object;
}

cl_int enqueue(cl_event* event, auto function, auto... arguments) {
    const cl_int status = strikes(Call::enqueue) ? CL_OUT_OF_RESOURCES : function(arguments..., event);
    objects += status == CL_SUCCESS && event;
    return status;
}

/// A wait fails once the work has ended, as it does when a kernel faults.
cl_int waited(cl_int status) { return strikes(Call::wait) ? CL_OUT_OF_RESOURCES : status; }

template <typename Value>
void overwrite(void* answer, Value value) {
    std::memcpy(answer, &value, sizeof value);
}

void shrink(const SmallDevice& device, cl_device_info name, void* answer) {
    switch (name) {
        case CL_DEVICE_TYPE: return overwrite<cl_device_type>(answer, CL_DEVICE_TYPE_GPU);
        case CL_DEVICE_MAX_WORK_GROUP_SIZE: return overwrite(answer, device.items);
        case CL_DEVICE_LOCAL_MEM_SIZE: return overwrite(answer, device.local_bytes);
        case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return overwrite(answer, device.allocation_bytes);
        case CL_DEVICE_GLOBAL_MEM_SIZE: return overwrite(answer, device.memory_bytes);
        case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT: return overwrite<cl_uint>(answer, 1);
        case CL_DEVICE_IMAGE_SUPPORT: return overwrite<cl_bool>(answer, CL_FALSE);
        case CL_DEVICE_SVM_CAPABILITIES:
        case CL_DEVICE_DOUBLE_FP_CONFIG: return overwrite<cl_bitfield>(answer, 0);
        case CL_DEVICE_EXTENSIONS:
            if (char* const found = std::strstr(static_cast<char*>(answer), "cl_khr_fp64"))
                std::fill_n(found, std::strlen("cl_khr_fp64"), ' ');
            return;
        default: return;
    }
}

bool has_too_much_local_memory(cl_kernel kernel) {
    cl_ulong bytes = 0;
    clGetKernelWorkGroupInfo(kernel, nullptr, CL_KERNEL_LOCAL_MEM_SIZE, sizeof bytes, &bytes, nullptr);
    return bytes > small_device()->local_bytes;
}

}  // namespace

Mischief::Mischief() { mischief = this; }
Mischief::~Mischief() { mischief = nullptr; }

std::int64_t live_objects() { return objects; }

}  // namespace clarion::testing

using namespace clarion::testing;

// NOLINTBEGIN(readability-identifier-naming): the names are OpenCL's.

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* answer, size_t* length) {
    const cl_int status = REAL(clGetDeviceInfo)(device, name, size, answer, length);
    if (status == CL_SUCCESS && answer && small_device()) shrink(*small_device(), name, answer);
    if (status == CL_SUCCESS && answer && name == CL_DEVICE_VERSION && std::getenv("CLARION_TEST_OPENCL_1_1"))
        overwrite(static_cast<char*>(answer) + std::strlen("OpenCL "), std::array{'1', '.', '1'});
    return status;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t size, void* answer,
                         size_t* length) {
    if (name != CL_PLATFORM_NAME || !mischief || mischief->platform.empty())
        return REAL(clGetPlatformInfo)(platform, name, size, answer, length);
    if (length) *length = mischief->platform.size() + 1;
    if (answer) std::memcpy(answer, mischief->platform.c_str(), size);
    return CL_SUCCESS;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                                size_t size, void* answer, size_t* length) {
    const cl_int status = REAL(clGetKernelWorkGroupInfo)(kernel, device, name, size, answer, length);
    if (status == CL_SUCCESS && name == CL_KERNEL_WORK_GROUP_SIZE)
        overwrite(answer, std::min(*static_cast<size_t*>(answer), most_kernel_items()));
    return status;
}

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count,
                           const cl_device_id* devices,
                           void (*notify)(const char*, const void*, size_t, void*), void* data,
                           cl_int* status) {
    return create(Call::creation, status, REAL(clCreateContext), properties, count, devices, notify, data);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* status) {
    return create(Call::creation, status, REAL(clCreateCommandQueue), context, device, properties);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* status) {
    const bool is_too_large = small_device() && size > small_device()->allocation_bytes;
    // A size of 0 has the same error.
    return create(Call::allocation, status, REAL(clCreateBuffer), context, flags, is_too_large ? 0 : size,
                  host);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts,
                                     const size_t* lengths, cl_int* status) {
    std::string source;
    for (cl_uint index = 0; index < count; ++index)
        source.append(texts[index], lengths ? lengths[index] : std::strlen(texts[index]));
    if (mischief && mischief->edit_source) mischief->edit_source(source);
    const char* text = source.c_str();
    return create(Call::creation, status, REAL(clCreateProgramWithSource), context, 1, &text, nullptr);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const size_t* lengths, const unsigned char** binaries, cl_int* statuses,
                                     cl_int* status) {
    return create(Call::creation, status, REAL(clCreateProgramWithBinary), context, count, devices, lengths,
                  binaries, statuses);
}

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
    return create(Call::creation, status, REAL(clCreateKernel), program, name);
}

cl_event clCreateUserEvent(cl_context context, cl_int* status) {
    return create(Call::creation, status, REAL(clCreateUserEvent), context);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                      void (*notify)(cl_program, void*), void* data) {
    const cl_int status = REAL(clBuildProgram)(program, count, devices, options, notify, data);
    return strikes(Call::build) ? CL_BUILD_PROGRAM_FAILURE : status;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                              const size_t* global, const size_t* local, cl_uint count, const cl_event* waits,
                              cl_event* event) {
    if (local && local[0] > most_kernel_items()) return CL_INVALID_WORK_GROUP_SIZE;
    if (small_device() && has_too_much_local_memory(kernel)) return CL_OUT_OF_RESOURCES;
    return enqueue(event, REAL(clEnqueueNDRangeKernel), queue, kernel, axes, offset, global, local, count,
                   waits);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                            const void* host, cl_uint count, const cl_event* waits, cl_event* event) {
    return enqueue(event, REAL(clEnqueueWriteBuffer), queue, buffer, blocks, offset, size, host, count,
                   waits);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                           void* host, cl_uint count, const cl_event* waits, cl_event* event) {
    return enqueue(event, REAL(clEnqueueReadBuffer), queue, buffer, blocks, offset, size, host, count, waits);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void* pattern, size_t length,
                           size_t offset, size_t size, cl_uint count, const cl_event* waits,
                           cl_event* event) {
    if (size / length > INT32_MAX) return CL_SUCCESS;  // As NVIDIA's driver does, with nothing filled.
    return enqueue(event, REAL(clEnqueueFillBuffer), queue, buffer, pattern, length, offset, size, count,
                   waits);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* waits,
                                   cl_event* event) {
    return enqueue(event, REAL(clEnqueueMarkerWithWaitList), queue, count, waits);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* waits,
                                    cl_event* event) {
    return enqueue(event, REAL(clEnqueueBarrierWithWaitList), queue, count, waits);
}

cl_int clFlush(cl_command_queue queue) { return waited(REAL(clFlush)(queue)); }
cl_int clFinish(cl_command_queue queue) { return waited(REAL(clFinish)(queue)); }
cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
    return waited(REAL(clWaitForEvents)(count, events));
}

#define COUNT_REFERENCES(Kind, Handle)                                                                       \
    cl_int clRetain##Kind(Handle object) {                                                                   \
        ++objects;                                                                                           \
        return REAL(clRetain##Kind)(object);                                                                 \
    }                                                                                                        \
    cl_int clRelease##Kind(Handle object) {                                                                  \
        --objects;                                                                                           \
        return REAL(clRelease##Kind)(object);                                                                \
    }

COUNT_REFERENCES(Context, cl_context)
COUNT_REFERENCES(CommandQueue, cl_command_queue)
COUNT_REFERENCES(MemObject, cl_mem)
COUNT_REFERENCES(Program, cl_program)
COUNT_REFERENCES(Kernel, cl_kernel)
COUNT_REFERENCES(Event, cl_event)

// NOLINTEND(readability-identifier-naming)
