#include "device/queue.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "device/calls.hpp"
#include "device/usm.hpp"

namespace clarion {
namespace {

QueueHandle create_queue(const Device& device, cl_command_queue_properties properties) {
    return create<cl::CommandQueue>("create a queue", use(device.shared_context()), device_of(device.id()),
                                    properties);
}

// What takes a `WaitList` goes through the C API, since a list of `cl::Event` would retain each one.
const cl_event* first_of(WaitList waits) { return waits.empty() ? nullptr : waits.data(); }

void enqueue(const QueueHandle& queue, const Kernel& kernel, const WorkSize& size, WaitList waits,
             cl_event* event) {
    check(clEnqueueNDRangeKernel(use(queue).get(), kernel.handle()->get(), size.dimensions, nullptr,
                                 size.global.data(), size.local[0] == 0 ? nullptr : size.local.data(),
                                 waits.size(), first_of(waits), event),
          "launch a kernel");
}

/// NVIDIA's driver counts a pattern's repeats in 32 bits, and beyond that leaves memory unfilled with no
/// error.
constexpr std::int64_t most_repeats = 1 << 30;

/// Repeats a pattern from `offset` on, as often as one call can, and gives the offset where it ended.
template <typename Pattern>
std::int64_t fill_from(const cl::CommandQueue& queue, const DeviceBuffer& buffer, std::int64_t offset,
                       const Pattern& pattern) {
    constexpr std::int64_t width = sizeof pattern;
    const std::int64_t bytes = std::min((buffer.bytes - offset) / width, most_repeats) * width;
    const auto fill_pointer = buffer.usm ? buffer.usm->fill : clEnqueueSVMMemFill;
    check(buffer.kind == MemoryKind::buffer
              ? queue.enqueueFillBuffer(*buffer.wrapper, pattern, offset, bytes)
              : fill_pointer(queue(), buffer.address(offset), &pattern, width, bytes, 0, nullptr, nullptr),
          "fill memory");
    return offset + bytes;
}

}  // namespace

Queue::Queue(const Device& device, Profiling profiling)
    : Queue(device, create_queue(device, profiling == Profiling::on ? CL_QUEUE_PROFILING_ENABLE : 0)) {}

Queue::Queue(const Device& device, QueueHandle handle)
    : handle_(std::move(handle)),
      pinned_(device.pinned()),
      is_open_ended_(device.info().kind == DeviceKind::cpu) {}

Queue Queue::out_of_order(const Device& device) {
    const cl_command_queue_properties offered = query<CL_DEVICE_QUEUE_PROPERTIES>(device_of(device.id()));
    if ((offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0)
        fail(ErrorCode::unsupported, "{} has no out-of-order queue", device.info().name);
    // Intel's CPU runtime deadlocks if such a queue is released just as its last kernel ends.
    if (device.info().kind == DeviceKind::cpu && device.info().platform.starts_with("Intel"))
        return Queue(device);
    return {device, create_queue(device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)};
}

bool Queue::is_in_order() const {
    return (query<CL_QUEUE_PROPERTIES>(use(handle_)) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
}

void Queue::launch(const Kernel& kernel, const WorkSize& size, WaitList waits) const {
    enqueue(handle_, kernel, size, waits, nullptr);
}

void Queue::launch(const Kernel& kernel, std::int64_t groups) const {
    const std::size_t items = kernel.items();
    launch(kernel, {.global = {groups * items, 1, 1}, .local = {items, 1, 1}});
}

DeviceEvent Queue::launch_with_event(const Kernel& kernel, const WorkSize& size, WaitList waits) const {
    cl::Event event;
    enqueue(handle_, kernel, size, waits, &event());
    return DeviceEvent(own(std::move(event)), is_open_ended_);
}

void Queue::fill(const DeviceBuffer& buffer, std::byte value) const {
    std::array<std::byte, 16> wide{};
    wide.fill(value);
    std::int64_t done = 0;
    while (buffer.bytes - done > most_repeats) done = fill_from(use(handle_), buffer, done, wide);
    if (done < buffer.bytes) fill_from(use(handle_), buffer, done, value);
}

void Queue::copy(const DeviceBuffer& source, const DeviceBuffer& target, std::size_t bytes,
                 std::size_t offset) const {
    if (bytes == 0) return;
    if (source.kind == MemoryKind::buffer)
        return check(use(handle_).enqueueCopyBuffer(*source.wrapper, *target.wrapper, 0, offset, bytes),
                     "copy a buffer");
    const auto copy = source.usm ? source.usm->copy : clEnqueueSVMMemcpy;
    check(copy(use(handle_).get(), CL_FALSE, target.address(offset), source.address(), bytes, 0, nullptr,
               nullptr),
          "copy memory");
}

void Queue::wait_for(const std::vector<DeviceEvent>& events) const {
    if (events.empty()) return;
    for (const DeviceEvent& event : events)
        if (!is_open_ended_ && event.is_open_ended() && !event.has_ended()) is_open_ended_ = true;
    const std::vector<cl_event> list = map(events, std::mem_fn(&DeviceEvent::get));
    check(clEnqueueBarrierWithWaitList(use(handle_).get(), list.size(), list.data(), nullptr),
          "wait for events");
}

DeviceEvent Queue::mark(WaitList waits) const {
    cl::Event event;
    check(clEnqueueMarkerWithWaitList(use(handle_).get(), waits.size(), first_of(waits), &event()),
          "enqueue a marker");
    return DeviceEvent(own(std::move(event)), is_open_ended_);
}

void Queue::flush() const { check(use(handle_).flush(), "start its work"); }

void Queue::finish() const { check(use(handle_).finish(), "finish its work"); }

}  // namespace clarion
