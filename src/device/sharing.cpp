#include "device/sharing.hpp"

#include "core/enum_names.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "device/calls.hpp"
#include "device/usm.hpp"

namespace clarion {
namespace {

/// Kernels load and store vectors of up to this size.
constexpr std::uintptr_t alignment = 64;

template <auto Retain, auto Release, typename Object>
std::shared_ptr<Object> retain(Object* object, std::string_view name) {
    require(object != nullptr && Retain(object) == CL_SUCCESS, "the {} is not valid", name);
    return {object, Release};
}

MemoryHandle retain_memory(const Device& device, cl_mem object, cl_mem_object_type type,
                           std::string_view name) {
    MemoryHandle handle = retain<clRetainMemObject, clReleaseMemObject>(object, name);
    require(query<cl_mem_object_type>(clGetMemObjectInfo, object, CL_MEM_TYPE) == type, "the cl_mem is no {}",
            name);
    require(query<cl_context>(clGetMemObjectInfo, object, CL_MEM_CONTEXT) == device.context(),
            "the {} belongs to another context than the engine", name);
    return handle;
}

void require_alignment(const void* pointer) {
    require(reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0,
            "shared memory must start at a multiple of {} bytes", alignment);
}

void check_usm(const Device& device, void* pointer, MemoryKind kind, std::int64_t bytes) {
    const auto describe = device.found().usm->describe;
    const cl_uint wanted = kind == MemoryKind::host_usm     ? CL_MEM_TYPE_HOST_INTEL
                           : kind == MemoryKind::shared_usm ? CL_MEM_TYPE_SHARED_INTEL
                                                            : CL_MEM_TYPE_DEVICE_INTEL;
    require(query<cl_uint>(describe, device.context(), pointer, CL_MEM_ALLOC_TYPE_INTEL) == wanted,
            "the pointer is not to {} of the engine's context", enum_name(kind));
    const std::int64_t room =
        query<std::byte*>(describe, device.context(), pointer, CL_MEM_ALLOC_BASE_PTR_INTEL) +
        query<std::size_t>(describe, device.context(), pointer, CL_MEM_ALLOC_SIZE_INTEL) -
        static_cast<std::byte*>(pointer);
    require(room >= bytes, "the tensor needs {} bytes, but the allocation has {} left", bytes, room);
}

}  // namespace

ContextHandle share_context(cl_context context, cl_device_id device) {
    ContextHandle handle = retain<clRetainContext, clReleaseContext>(context, "context");
    std::vector<cl_device_id> devices(query<cl_uint>(clGetContextInfo, context, CL_CONTEXT_NUM_DEVICES));
    check(clGetContextInfo(context, CL_CONTEXT_DEVICES, std::span(devices).size_bytes(), devices.data(),
                           nullptr),
          "list a context's devices");
    require(contains(devices, device), "the device is not one of the context's");
    return handle;
}

Queue share_queue(const Device& device, cl_command_queue queue) {
    QueueHandle handle = retain<clRetainCommandQueue, clReleaseCommandQueue>(queue, "queue");
    require(query<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT) == device.context() &&
                query<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE) == device.id(),
            "the queue belongs to another context or device than the engine");
    return {device, std::move(handle)};
}

DeviceEvent share_event(cl_event event) {
    return DeviceEvent(retain<clRetainEvent, clReleaseEvent>(event, "event"));
}

DeviceBuffer share_buffer(const Device& device, cl_mem buffer, std::int64_t bytes) {
    MemoryHandle handle = retain_memory(device, buffer, CL_MEM_OBJECT_BUFFER, "buffer");
    const auto size = query<std::size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE);
    require(size >= bytes, "the tensor needs {} bytes, but the buffer has {}", bytes, size);
    // A CPU device works in the very bytes of a CL_MEM_USE_HOST_PTR buffer.
    if (device.facts().is_cpu) require_alignment(query<void*>(clGetMemObjectInfo, buffer, CL_MEM_HOST_PTR));
    return {std::move(handle), bytes};
}

DeviceBuffer share_pointer(const Device& device, void* pointer, MemoryKind kind, std::int64_t bytes) {
    require(kind != MemoryKind::buffer, "a pointer is to SVM or USM, not to a buffer");
    require(pointer != nullptr, "the pointer is null");
    device.require_kind(kind);
    require_alignment(pointer);
    if (kind != MemoryKind::svm) check_usm(device, pointer, kind, bytes);
    return {{pointer, [](void*) {}}, bytes, kind, kind == MemoryKind::svm ? nullptr : device.found().usm};
}

DeviceImage share_image(const Device& device, cl_mem image, std::int64_t channels) {
    MemoryHandle handle = retain_memory(device, image, CL_MEM_OBJECT_IMAGE2D, "2-D image");
    const auto [order, data_type] = query<cl_image_format>(clGetImageInfo, image, CL_IMAGE_FORMAT);
    const int found = order == CL_R ? 1 : order == CL_RG ? 2 : order == CL_RGBA || order == CL_BGRA ? 4 : 0;
    require(found == channels && data_type == CL_UNORM_INT8, "the image must be of {} and CL_UNORM_INT8",
            channels == 1   ? "CL_R"
            : channels == 2 ? "CL_RG"
                            : "CL_RGBA or CL_BGRA");
    const auto size = [&](cl_image_info name) -> std::int64_t {
        return query<std::size_t>(clGetImageInfo, image, name);
    };
    return {std::move(handle), size(CL_IMAGE_WIDTH), size(CL_IMAGE_HEIGHT), channels};
}

}  // namespace clarion
