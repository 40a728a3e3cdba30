// How a device allocates each kind of memory.

#include "core/enum_names.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "device/calls.hpp"
#include "device/device.hpp"
#include "device/usm.hpp"

namespace clarion {
namespace {

void* allocate_pointer(const Device& device, std::size_t size, MemoryKind kind) {
    if (kind == MemoryKind::svm) return clSVMAlloc(device.context(), CL_MEM_READ_WRITE, size, 0);
    const UsmCalls& usm = *device.found().usm;
    if (kind == MemoryKind::host_usm) return usm.allocate_host(device.context(), nullptr, size, 0, nullptr);
    const auto allocate = kind == MemoryKind::shared_usm ? usm.allocate_shared : usm.allocate_device;
    return allocate(device.context(), device.id(), nullptr, size, 0, nullptr);
}

cl_channel_order order_of(std::int64_t channels) {
    return channels == 1 ? CL_R : channels == 2 ? CL_RG : CL_RGBA;
}

}  // namespace

DeviceBuffer DeviceBuffer::part(std::int64_t offset, std::optional<std::int64_t> count) const {
    const std::int64_t size = count.value_or(bytes - offset);
    // A buffer cannot be empty, and nothing reads an empty tensor.
    if (size == bytes || size <= 0) return *this;
    if (kind != MemoryKind::buffer) return {{handle, address(offset)}, size, kind, usm};
    const cl_buffer_region region{static_cast<std::size_t>(offset), static_cast<std::size_t>(size)};
    require_unforked();
    cl_int status = CL_SUCCESS;
    cl::Buffer inner = wrapper->createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    check(status, "create a sub-buffer");
    return memory_of(own(std::move(inner)), size);
}

void Device::require_kind(MemoryKind kind) const {
    if (!contains(info().memory_kinds, kind))
        fail(ErrorCode::unsupported, "{} has no memory of the kind {}; it has {}", info().name,
             enum_name(kind), join(map(info().memory_kinds, enum_name<MemoryKind>)));
}

MemoryKind Device::lockable_kind() const {
    if (kind_ != MemoryKind::device_usm) return kind_;
    for (const MemoryKind kind : {MemoryKind::shared_usm, MemoryKind::host_usm})
        if (contains(info().memory_kinds, kind)) return kind;
    return MemoryKind::buffer;
}

void Device::require_room(std::int64_t bytes, std::string_view purpose) const {
    const std::int64_t used = statistics().allocated_bytes;
    if (bytes > info().memory_bytes - used)
        fail(ErrorCode::out_of_memory,
             "{} bytes are needed for {}, but {} has {}, of which this engine uses {}", bytes, purpose,
             info().name, info().memory_bytes, used);
}

DeviceBuffer Device::allocate(std::int64_t bytes, MemoryKind kind) const {
    require_kind(kind);
    if (bytes > profile().max_allocation)
        fail(ErrorCode::out_of_memory, "{} bytes are needed in one piece, but {} allocates at most {}", bytes,
             info().name, profile().max_allocation);
    require_room(bytes, "a tensor");
    const std::size_t size = std::max<std::int64_t>(bytes, 1);
    if (kind == MemoryKind::buffer) {
        DeviceBuffer buffer = memory_of(create<cl::Buffer>("allocate a buffer", use(context_),
                                                           cl_mem_flags{CL_MEM_READ_WRITE}, size, nullptr),
                                        bytes);
        buffer.handle = counted(buffer.handle, bytes);
        return buffer;
    }

    void* const pointer = allocate_pointer(*this, size, kind);
    if (pointer == nullptr)
        fail(ErrorCode::out_of_memory, "{} cannot allocate {} bytes of {}", info().name, bytes,
             enum_name(kind));
    const auto usm = kind == MemoryKind::svm ? nullptr : found_.usm;
    const auto release = [context = context_, usm](void* released) {
        if (is_forked()) return;
        if (usm)
            usm->free(context->get(), released);
        else
            clSVMFree(context->get(), released);
    };
    return {counted({pointer, release}, bytes), bytes, kind, usm};
}

DeviceImage Device::allocate_image(std::int64_t width, std::int64_t height, std::int64_t channels) const {
    const cl::Device device = device_of(id());
    const cl::ImageFormat format(order_of(channels), CL_UNORM_INT8);
    std::vector<cl::ImageFormat> formats;
    if (query<CL_DEVICE_IMAGE_SUPPORT>(device) == CL_TRUE)
        check(context_->getSupportedImageFormats(CL_MEM_READ_WRITE, CL_MEM_OBJECT_IMAGE2D, &formats),
              "list its image formats");
    const auto is_wanted = [&](const cl_image_format& each) {
        return each.image_channel_order == format.image_channel_order &&
               each.image_channel_data_type == CL_UNORM_INT8;
    };
    if (std::ranges::none_of(formats, is_wanted))
        fail(ErrorCode::unsupported,
             "{} has no images with {} 8-bit channels; keep the frame in memory instead", info().name,
             channels);
    const std::size_t widest = query<CL_DEVICE_IMAGE2D_MAX_WIDTH>(device);
    const std::size_t highest = query<CL_DEVICE_IMAGE2D_MAX_HEIGHT>(device);
    if (width > widest || height > highest)
        fail(ErrorCode::unsupported, "{} has images of at most {} x {} pixels, not {} x {}", info().name,
             widest, highest, width, height);

    const ImageHandle image = create<cl::Image2D>("allocate an image", *context_, CL_MEM_READ_WRITE, format,
                                                  width, height, 0, nullptr);
    return {static_pointer_cast<cl::Image2D>(counted(image, width * height * channels)), width, height,
            channels};
}

}  // namespace clarion
