#pragma once

// An application's own OpenCL objects, checked and retained.

#include "device/queue.hpp"

namespace clarion {

/// Throws unless the device is one of the context's.
ContextHandle share_context(_cl_context* context, _cl_device_id* device);
Queue share_queue(const Device& device, _cl_command_queue* queue);
DeviceEvent share_event(_cl_event* event);

DeviceBuffer share_buffer(const Device& device, _cl_mem* buffer, std::int64_t bytes);
/// The application keeps the memory alive.
DeviceBuffer share_pointer(const Device& device, void* pointer, MemoryKind kind, std::int64_t bytes);
DeviceImage share_image(const Device& device, _cl_mem* image, std::int64_t channels);

}  // namespace clarion
