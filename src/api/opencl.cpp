#include "core/enum_names.hpp"
#include "core/errors.hpp"
#include "device/sharing.hpp"
#include "runtime/network.hpp"

#include <clarion/opencl.hpp>

namespace clarion::opencl {
namespace {

Memory memory_of(const Engine& engine, const TensorType& type, DeviceBuffer buffer) {
    return Memory(std::make_shared<Memory::Impl>(Memory::Impl{engine.impl(), type, std::move(buffer)}));
}

Image image_of(const Engine& engine, PixelFormat format, const std::vector<DeviceImage>& planes) {
    const auto image = std::make_shared<Image::Impl>(
        Image::Impl{engine.impl(), format, planes[0].width, planes[0].height, planes});
    image->check_size();
    return Image(image);
}

}  // namespace

Engine share_context(cl_context context, cl_device_id device, const EngineOptions& options) {
    require(options.device.empty(), "a shared context's device cannot be chosen by name");
    ContextHandle shared = clarion::share_context(context, device);
    return Engine(std::make_shared<Engine::Impl>(describe_device(device), options, std::move(shared)));
}

Network share_queue(const Program& program, cl_command_queue queue) {
    return Network(std::make_unique<Network::Impl>(
        program.impl(), clarion::share_queue(program.impl()->engine->device, queue)));
}

Memory share_buffer(const Engine& engine, cl_mem buffer, const TensorType& type) {
    return memory_of(engine, type, clarion::share_buffer(engine.impl()->device, buffer, memory_bytes(type)));
}

Memory share_pointer(const Engine& engine, void* pointer, MemoryKind kind, const TensorType& type) {
    return memory_of(engine, type,
                     clarion::share_pointer(engine.impl()->device, pointer, kind, memory_bytes(type)));
}

Image share_rgba(const Engine& engine, cl_mem pixels) {
    return image_of(engine, PixelFormat::rgba, {share_image(engine.impl()->device, pixels, 4)});
}

Image share_nv12(const Engine& engine, cl_mem luma, cl_mem chroma) {
    const std::vector planes{share_image(engine.impl()->device, luma, 1),
                             share_image(engine.impl()->device, chroma, 2)};
    require(planes[0].width == 2 * planes[1].width && planes[0].height == 2 * planes[1].height,
            "the chroma plane must be half of {} x {}, not {} x {}", planes[0].width, planes[0].height,
            planes[1].width, planes[1].height);
    return image_of(engine, PixelFormat::nv12, planes);
}

Event share_event(cl_event event) {
    return Event(std::make_shared<Event::Impl>(Event::Impl{clarion::share_event(event)}));
}

cl_context context_of(const Engine& engine) { return engine.impl()->device.context(); }

cl_device_id device_of(const Engine& engine) { return engine.impl()->device.id(); }

cl_mem buffer_of(const Memory& memory) {
    require(memory.kind() == MemoryKind::buffer, "the memory is {}, not a buffer", enum_name(memory.kind()));
    return memory.impl().buffer.object();
}

void* pointer_of(const Memory& memory) {
    require(memory.kind() != MemoryKind::buffer, "the memory is a buffer, which has no address");
    return memory.impl().buffer.address();
}

cl_event event_of(const Event& event) { return event.impl().event.get(); }

}  // namespace clarion::opencl
