#include "device/queue.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "device/calls.hpp"
#include "device/usm.hpp"

namespace clarion {
namespace {

QueueHandle create_queue(const Device& device, cl_command_queue_properties properties) {
    return create<clReleaseCommandQueue>("create a queue", clCreateCommandQueue, device.context(),
                                         device.id(), properties);
}

const cl_event* first_of(WaitList waits) { return waits.empty() ? nullptr : waits.data(); }

void enqueue(cl_command_queue queue, const Kernel& kernel, const WorkSize& size, WaitList waits,
             cl_event* event) {
    check(clEnqueueNDRangeKernel(queue, kernel.get(), size.dimensions, nullptr, size.global.data(),
                                 size.local[0] == 0 ? nullptr : size.local.data(), waits.size(),
                                 first_of(waits), event),
          "launch a kernel");
}

}  // namespace

Queue::Queue(const Device& device, Profiling profiling)
    : Queue(device, create_queue(device, profiling == Profiling::on ? CL_QUEUE_PROFILING_ENABLE : 0)) {}

Queue::Queue(const Device& device, QueueHandle handle)
    : handle_(std::move(handle)), pinned_(device.pinned()) {}

Queue Queue::out_of_order(const Device& device) {
    const auto offered =
        query<cl_command_queue_properties>(clGetDeviceInfo, device.id(), CL_DEVICE_QUEUE_PROPERTIES);
    if ((offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0)
        fail(ErrorCode::unsupported, "{} has no out-of-order queue", device.info().name);
    // Intel's CPU runtime deadlocks if such a queue is released just as its last kernel ends.
    if (device.facts().is_cpu && device.info().platform.starts_with("Intel")) return Queue(device);
    return {device, create_queue(device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)};
}

bool Queue::is_in_order() const {
    const auto properties =
        query<cl_command_queue_properties>(clGetCommandQueueInfo, handle_.get(), CL_QUEUE_PROPERTIES);
    return (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
}

void Queue::launch(const Kernel& kernel, const WorkSize& size, WaitList waits) const {
    enqueue(handle_.get(), kernel, size, waits, nullptr);
}

void Queue::launch(const Kernel& kernel, std::int64_t groups) const {
    const std::size_t items = kernel.items();
    launch(kernel, {.global = {groups * items, 1, 1}, .local = {items, 1, 1}});
}

DeviceEvent Queue::launch_with_event(const Kernel& kernel, const WorkSize& size, WaitList waits) const {
    cl_event event = nullptr;
    enqueue(handle_.get(), kernel, size, waits, &event);
    return DeviceEvent({event, clReleaseEvent});
}

void Queue::fill(const DeviceBuffer& buffer, std::byte value) const {
    if (buffer.bytes == 0) return;
    if (buffer.kind == MemoryKind::buffer)
        return check(clEnqueueFillBuffer(handle_.get(), buffer.object(), &value, 1, 0, buffer.bytes, 0,
                                         nullptr, nullptr),
                     "fill a buffer");
    const auto fill = buffer.usm ? buffer.usm->fill : clEnqueueSVMMemFill;
    check(fill(handle_.get(), buffer.address(), &value, 1, buffer.bytes, 0, nullptr, nullptr), "fill memory");
}

void Queue::copy(const DeviceBuffer& source, const DeviceBuffer& target, std::size_t bytes) const {
    if (bytes == 0) return;
    check(clEnqueueCopyBuffer(handle_.get(), source.object(), target.object(), 0, 0, bytes, 0, nullptr,
                              nullptr),
          "copy a buffer");
}

void Queue::wait_for(const std::vector<DeviceEvent>& events) const {
    if (events.empty()) return;
    const std::vector<cl_event> list = map(events, std::mem_fn(&DeviceEvent::get));
    check(clEnqueueBarrierWithWaitList(handle_.get(), list.size(), list.data(), nullptr), "wait for events");
}

DeviceEvent Queue::mark(WaitList waits) const {
    cl_event event = nullptr;
    check(clEnqueueMarkerWithWaitList(handle_.get(), waits.size(), first_of(waits), &event),
          "enqueue a marker");
    return DeviceEvent({event, clReleaseEvent});
}

void Queue::flush() const { check(clFlush(handle_.get()), "start its work"); }

void Queue::finish() const { check(clFinish(handle_.get()), "finish its work"); }

}  // namespace clarion
