#pragma once

// OpenCL's objects as shared pointers, declared so that no other part needs OpenCL's headers.

#include <memory>

// NOLINTBEGIN(readability-identifier-naming): OpenCL's own names.
struct _cl_command_queue;
struct _cl_context;
struct _cl_device_id;
struct _cl_event;
struct _cl_kernel;
struct _cl_mem;
struct _cl_program;
// NOLINTEND(readability-identifier-naming)

namespace clarion {

using ContextHandle = std::shared_ptr<_cl_context>;
using EventHandle = std::shared_ptr<_cl_event>;
using KernelHandle = std::shared_ptr<_cl_kernel>;
using MemoryHandle = std::shared_ptr<_cl_mem>;
using ProgramHandle = std::shared_ptr<_cl_program>;
using QueueHandle = std::shared_ptr<_cl_command_queue>;

}  // namespace clarion
