#pragma once

// Puts Clarion inside an application's own OpenCL pipeline. Nothing is copied. A `share_` function retains
// the objects that it is given, and an `_of` function lends one for as long as its argument lives.

#include <clarion/network.hpp>

#include <CL/cl.h>

namespace clarion::opencl {

/// `options.device` must be empty.
CLARION_API Engine share_context(cl_context context, cl_device_id device, const EngineOptions& options = {});

/// A network whose runs wait for the earlier work on `queue`, and hold back the later, whether or not the
/// queue is in order.
CLARION_API Network share_queue(const Program& program, cl_command_queue queue);

/// The tensor lies at the start of the buffer, which may be longer.
CLARION_API Memory share_buffer(const Engine& engine, cl_mem buffer, const TensorType& type);
/// SVM or USM of the engine's context, at a multiple of 64 bytes. The caller frees it after its last use.
CLARION_API Memory share_pointer(const Engine& engine, void* pointer, MemoryKind kind,
                                 const TensorType& type);

/// A 2-D image of CL_RGBA or CL_BGRA, and CL_UNORM_INT8.
CLARION_API Image share_rgba(const Engine& engine, cl_mem pixels);
/// 2-D images of CL_UNORM_INT8: one of CL_R, and one of CL_RG that is half as wide and half as high.
CLARION_API Image share_nv12(const Engine& engine, cl_mem luma, cl_mem chroma);

CLARION_API Event share_event(cl_event event);

CLARION_API cl_context context_of(const Engine& engine);
CLARION_API cl_device_id device_of(const Engine& engine);
/// Throws unless the kind is `buffer`.
CLARION_API cl_mem buffer_of(const Memory& memory);
/// Throws if the kind is `buffer`.
CLARION_API void* pointer_of(const Memory& memory);
CLARION_API cl_event event_of(const Event& event);

}  // namespace clarion::opencl
