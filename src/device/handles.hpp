#pragma once

// The classes of the Khronos C++ headers, declared so that no other part compiles those. Copying a handle
// calls no driver.

#include <memory>

// NOLINTBEGIN(readability-identifier-naming): OpenCL's own names.
struct _cl_command_queue;
struct _cl_context;
struct _cl_device_id;
struct _cl_event;
struct _cl_mem;
// NOLINTEND(readability-identifier-naming)

namespace cl {
class Buffer;
class CommandQueue;
class Context;
class Event;
class Image2D;
class Kernel;
class Program;
}  // namespace cl

namespace clarion {

using BufferHandle = std::shared_ptr<cl::Buffer>;
using ContextHandle = std::shared_ptr<cl::Context>;
using EventHandle = std::shared_ptr<cl::Event>;
using ImageHandle = std::shared_ptr<cl::Image2D>;
using KernelHandle = std::shared_ptr<cl::Kernel>;
using ProgramHandle = std::shared_ptr<cl::Program>;
using QueueHandle = std::shared_ptr<cl::CommandQueue>;

}  // namespace clarion
