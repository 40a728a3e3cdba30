// Puts Clarion inside an application's own OpenCL pipeline, from C. The rules of clarion.h hold here too.

#ifndef CLARION_OPENCL_H
#define CLARION_OPENCL_H

#include <clarion/clarion.h>

#include <CL/cl.h>

/// An engine on the caller's context, with the fields of `EngineOptions` other than the device. The caller
/// owns the engine, which retains the context.
CLARION_C_API clarion_status clarion_opencl_share_context(cl_context context, cl_device_id device,
                                                          const clarion_attribute* options,
                                                          clarion_engine** engine);
/// A network whose runs wait for the earlier work on `queue`, and hold back the later. The caller owns the
/// network, which retains the queue.
CLARION_C_API clarion_status clarion_opencl_share_queue(const clarion_program* program,
                                                        cl_command_queue queue, clarion_network** network);
/// The caller owns the memory, which retains the buffer.
CLARION_C_API clarion_status clarion_opencl_share_buffer(const clarion_engine* engine, cl_mem buffer,
                                                         const clarion_type* type, clarion_memory** memory);
/// Takes SVM or USM, as `kind` says. The caller owns the memory, and frees `pointer` after its last use.
CLARION_C_API clarion_status clarion_opencl_share_pointer(const clarion_engine* engine, void* pointer,
                                                          const char* kind, const clarion_type* type,
                                                          clarion_memory** memory);
/// Takes a 2-D image of CL_RGBA or CL_BGRA and CL_UNORM_INT8. The caller owns the result, which retains it.
CLARION_C_API clarion_status clarion_opencl_share_rgba(const clarion_engine* engine, cl_mem pixels,
                                                       clarion_image** image);
/// Takes 2-D images of CL_R and CL_RG and CL_UNORM_INT8. The caller owns the result, which retains them.
CLARION_C_API clarion_status clarion_opencl_share_nv12(const clarion_engine* engine, cl_mem luma,
                                                       cl_mem chroma, clarion_image** image);
/// The caller owns the result, which retains the event.
CLARION_C_API clarion_status clarion_opencl_share_event(cl_event event, clarion_event** shared);

/// The engine owns both; retain them to keep them longer.
CLARION_C_API clarion_status clarion_opencl_context_of(const clarion_engine* engine, cl_context* context,
                                                       cl_device_id* device);
/// For memory of the kind "buffer", which owns the result.
CLARION_C_API clarion_status clarion_opencl_buffer_of(const clarion_memory* memory, cl_mem* buffer);
/// For SVM and USM. The memory owns what the result points to.
CLARION_C_API clarion_status clarion_opencl_pointer_of(const clarion_memory* memory, void** pointer);
/// The handle owns the result.
CLARION_C_API clarion_status clarion_opencl_event_of(const clarion_event* event, cl_event* native);

#endif
