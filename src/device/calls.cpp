#include "device/calls.hpp"

#include "core/errors.hpp"

namespace clarion {

void check(cl_int status, std::string_view action) {
    if (status == CL_SUCCESS) return;
    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
        fail(ErrorCode::out_of_memory, "OpenCL failed to {}: out of memory (error {})", action, status);
    fail(ErrorCode::device_failed, "OpenCL failed to {} (error {})", action, status);
}

}  // namespace clarion
