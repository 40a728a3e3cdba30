#include "device/calls.hpp"

#include "core/errors.hpp"

namespace clarion {

void check(cl_int status, std::string_view action) {
    if (status == CL_SUCCESS) return;
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
        fail(ErrorCode::out_of_memory, "OpenCL failed to {}: out of memory (error {})", action, status);
    fail(ErrorCode::device_failed, "OpenCL failed to {} (error {})", action, status);
}

std::shared_ptr<std::byte> map_buffer(const QueueHandle& queue, const BufferHandle& buffer,
                                      std::size_t bytes) {
    cl_int status = CL_SUCCESS;
    void* const mapped = use(queue).enqueueMapBuffer(*buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes,
                                                     nullptr, nullptr, &status);
    check(status, "map a buffer");
    return {static_cast<std::byte*>(mapped), [queue, buffer](std::byte* address) {
                if (is_forked()) return;
                queue->enqueueUnmapMemObject(*buffer, address);
                queue->finish();
            }};
}

}  // namespace clarion
