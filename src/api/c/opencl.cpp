#include "api/c/boundary.hpp"

#include <clarion/opencl.h>
#include <clarion/opencl.hpp>

using namespace clarion;
using namespace clarion::c;

clarion_status clarion_opencl_share_context(cl_context context, cl_device_id device,
                                            const clarion_attribute* options, clarion_engine** engine) {
    return give_handle(engine, [&] {
        return opencl::share_context(context, device, read_fields<EngineOptions>(from_c(options)));
    });
}

clarion_status clarion_opencl_share_queue(const clarion_program* program, cl_command_queue queue,
                                          clarion_network** network) {
    return give_handle(network, [&] { return opencl::share_queue(unwrap(program), queue); });
}

clarion_status clarion_opencl_share_buffer(const clarion_engine* engine, cl_mem buffer,
                                           const clarion_type* type, clarion_memory** memory) {
    return give_handle(memory, [&] { return opencl::share_buffer(unwrap(engine), buffer, from_c(type)); });
}

clarion_status clarion_opencl_share_pointer(const clarion_engine* engine, void* pointer, const char* kind,
                                            const clarion_type* type, clarion_memory** memory) {
    return give_handle(memory, [&] {
        return opencl::share_pointer(unwrap(engine), pointer, enumerator<MemoryKind>(kind, "kind"),
                                     from_c(type));
    });
}

clarion_status clarion_opencl_share_rgba(const clarion_engine* engine, cl_mem pixels, clarion_image** image) {
    return give_handle(image, [&] { return opencl::share_rgba(unwrap(engine), pixels); });
}

clarion_status clarion_opencl_share_nv12(const clarion_engine* engine, cl_mem luma, cl_mem chroma,
                                         clarion_image** image) {
    return give_handle(image, [&] { return opencl::share_nv12(unwrap(engine), luma, chroma); });
}

clarion_status clarion_opencl_share_event(cl_event event, clarion_event** shared) {
    return give_handle(shared, [&] { return opencl::share_event(event); });
}

clarion_status clarion_opencl_context_of(const clarion_engine* engine, cl_context* context,
                                         cl_device_id* device) {
    return guarded([&] {
        present(device, "device");
        present(context, "context") = opencl::context_of(unwrap(engine));
        *device = opencl::device_of(unwrap(engine));
    });
}

clarion_status clarion_opencl_buffer_of(const clarion_memory* memory, cl_mem* buffer) {
    return give(buffer, [&] { return opencl::buffer_of(unwrap(memory)); });
}

clarion_status clarion_opencl_pointer_of(const clarion_memory* memory, void** pointer) {
    return give(pointer, [&] { return opencl::pointer_of(unwrap(memory)); });
}

clarion_status clarion_opencl_event_of(const clarion_event* event, cl_event* native) {
    return give(native, [&] { return opencl::event_of(unwrap(event)); });
}
