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

/// `question` is one that every valid object of the class answers with a `cl_uint`.
template <typename Object>
std::shared_ptr<Object> share(typename Object::cl_type given, cl_uint question, std::string_view name) {
    require_unforked();
    Object object(given, true);
    cl_uint answer = 0;
    require(given != nullptr && object.getInfo(question, &answer) == CL_SUCCESS, "the {} is not valid", name);
    return own(std::move(object));
}

template <typename Object>
std::shared_ptr<Object> share_memory(const Device& device, cl_mem given, cl_mem_object_type type,
                                     std::string_view name) {
    std::shared_ptr<Object> handle = share<Object>(given, CL_MEM_REFERENCE_COUNT, name);
    require(query<CL_MEM_TYPE>(*handle) == type, "the cl_mem is no {}", name);
    require(query<cl_context>(*handle, CL_MEM_CONTEXT) == device.context(),
            "the {} belongs to another context than the engine", name);
    return handle;
}

void require_alignment(const void* pointer) {
    require(reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0,
            "shared memory must start at a multiple of {} bytes", alignment);
}

/// USM has no class in the headers. This one answers queries as theirs do.
struct UsmAllocation {
    template <typename Answer>
    cl_int getInfo(cl_uint name, Answer* answer) const {  // NOLINT(readability-identifier-naming)
        return device.found().usm->describe(device.context(), pointer, name, sizeof(Answer), answer, nullptr);
    }

    const Device& device;
    const void* pointer;
};

void check_usm(const Device& device, void* pointer, MemoryKind kind, std::int64_t bytes) {
    const UsmAllocation allocation{device, pointer};
    const cl_uint wanted = kind == MemoryKind::host_usm     ? CL_MEM_TYPE_HOST_INTEL
                           : kind == MemoryKind::shared_usm ? CL_MEM_TYPE_SHARED_INTEL
                                                            : CL_MEM_TYPE_DEVICE_INTEL;
    require(query<cl_uint>(allocation, CL_MEM_ALLOC_TYPE_INTEL) == wanted,
            "the pointer is not to {} of the engine's context", enum_name(kind));
    const std::int64_t room = query<std::byte*>(allocation, CL_MEM_ALLOC_BASE_PTR_INTEL) +
                              query<std::size_t>(allocation, CL_MEM_ALLOC_SIZE_INTEL) -
                              static_cast<std::byte*>(pointer);
    require(room >= bytes, "the tensor needs {} bytes, but the allocation has {} left", bytes, room);
}

}  // namespace

ContextHandle share_context(cl_context context, cl_device_id device) {
    ContextHandle handle = share<cl::Context>(context, CL_CONTEXT_REFERENCE_COUNT, "context");
    require(contains(query<std::vector<cl_device_id>>(*handle, CL_CONTEXT_DEVICES), device),
            "the device is not one of the context's");
    return handle;
}

Queue share_queue(const Device& device, cl_command_queue queue) {
    QueueHandle handle = share<cl::CommandQueue>(queue, CL_QUEUE_REFERENCE_COUNT, "queue");
    require(query<cl_context>(*handle, CL_QUEUE_CONTEXT) == device.context() &&
                query<cl_device_id>(*handle, CL_QUEUE_DEVICE) == device.id(),
            "the queue belongs to another context or device than the engine");
    return {device, std::move(handle)};
}

DeviceEvent share_event(cl_event event) {
    return DeviceEvent(share<cl::Event>(event, CL_EVENT_REFERENCE_COUNT, "event"), true);
}

DeviceBuffer share_buffer(const Device& device, cl_mem buffer, std::int64_t bytes) {
    const BufferHandle handle = share_memory<cl::Buffer>(device, buffer, CL_MEM_OBJECT_BUFFER, "buffer");
    const std::size_t size = query<CL_MEM_SIZE>(*handle);
    require(size >= bytes, "the tensor needs {} bytes, but the buffer has {}", bytes, size);
    // A CPU device works in the very bytes of a CL_MEM_USE_HOST_PTR buffer.
    if (device.profile().is_cpu) require_alignment(query<CL_MEM_HOST_PTR>(*handle));
    return memory_of(handle, bytes);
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
    const ImageHandle handle = share_memory<cl::Image2D>(device, image, CL_MEM_OBJECT_IMAGE2D, "2-D image");
    const auto describe = [&]<typename Answer>(cl_image_info name, Answer answer) {
        check(handle->getImageInfo(name, &answer), "answer a query");
        return answer;
    };
    const auto [order, data_type] = describe(CL_IMAGE_FORMAT, cl_image_format{});
    const int found = order == CL_R ? 1 : order == CL_RG ? 2 : order == CL_RGBA || order == CL_BGRA ? 4 : 0;
    require(found == channels && data_type == CL_UNORM_INT8, "the image must be of {} and CL_UNORM_INT8",
            channels == 1   ? "CL_R"
            : channels == 2 ? "CL_RG"
                            : "CL_RGBA or CL_BGRA");
    const auto size = [&](cl_image_info name) -> std::int64_t { return describe(name, std::size_t{}); };
    return {handle, size(CL_IMAGE_WIDTH), size(CL_IMAGE_HEIGHT), channels};
}

}  // namespace clarion
