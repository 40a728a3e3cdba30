#include "device/queue.hpp"

#include "core/utility.hpp"
#include "device/calls.hpp"

#include <functional>

namespace clarion {
namespace {

void enqueue(cl_command_queue queue, const Kernel& kernel, std::int64_t groups, cl_event* event) {
    const std::size_t local = kernel.items();
    const std::size_t global = local * groups;
    check(clEnqueueNDRangeKernel(queue, kernel.get(), 1, nullptr, &global, &local, 0, nullptr, event),
          "launch a kernel");
}

}  // namespace

Queue::Queue(const Device& device, Profiling profiling)
    : handle_(create<clReleaseCommandQueue>("create a queue", clCreateCommandQueue, device.context(),
                                            device.id(),
                                            profiling == Profiling::on ? CL_QUEUE_PROFILING_ENABLE : 0)) {}

void Queue::launch(const Kernel& kernel, std::int64_t groups) const {
    enqueue(handle_.get(), kernel, groups, nullptr);
}

DeviceEvent Queue::launch_with_event(const Kernel& kernel, std::int64_t groups) const {
    cl_event event = nullptr;
    enqueue(handle_.get(), kernel, groups, &event);
    return DeviceEvent({event, clReleaseEvent});
}

void Queue::fill(const DeviceBuffer& buffer, std::byte value) const {
    if (buffer.bytes == 0) return;
    check(clEnqueueFillBuffer(handle_.get(), buffer.handle.get(), &value, 1, 0, buffer.bytes, 0, nullptr,
                              nullptr),
          "fill a buffer");
}

void Queue::wait_for(const std::vector<DeviceEvent>& events) const {
    if (events.empty()) return;
    const std::vector<cl_event> list = map(events, std::mem_fn(&DeviceEvent::get));
    check(clEnqueueBarrierWithWaitList(handle_.get(), list.size(), list.data(), nullptr), "wait for events");
}

DeviceEvent Queue::mark() const {
    cl_event event = nullptr;
    check(clEnqueueMarkerWithWaitList(handle_.get(), 0, nullptr, &event), "enqueue a marker");
    return DeviceEvent({event, clReleaseEvent});
}

void Queue::flush() const { check(clFlush(handle_.get()), "start its work"); }

void Queue::finish() const { check(clFinish(handle_.get()), "finish its work"); }

void Queue::write(const DeviceBuffer& buffer, std::int64_t offset, std::span<const std::byte> bytes) const {
    if (bytes.empty()) return;
    check(clEnqueueWriteBuffer(handle_.get(), buffer.handle.get(), CL_FALSE, offset, bytes.size(),
                               bytes.data(), 0, nullptr, nullptr),
          "write to a buffer");
    finish();  // A blocking write may return before other queues can see the bytes.
}

void Queue::read(const DeviceBuffer& buffer, std::int64_t offset, std::span<std::byte> bytes) const {
    if (bytes.empty()) return;
    check(clEnqueueReadBuffer(handle_.get(), buffer.handle.get(), CL_TRUE, offset, bytes.size(), bytes.data(),
                              0, nullptr, nullptr),
          "read a buffer");
}

}  // namespace clarion
