// How a queue moves bytes between the host and each kind of memory.

#include "core/errors.hpp"
#include "device/calls.hpp"
#include "device/pinned_pool.hpp"
#include "device/queue.hpp"
#include "device/usm.hpp"

namespace clarion {
namespace {

/// Starts a copy that does not block and waits for nothing but its queue.
template <typename Enqueue, typename... Arguments>
DeviceEvent start_copy(Enqueue function, const QueueHandle& queue, Arguments... arguments) {
    cl_event event = nullptr;
    check(function(queue.get(), arguments..., 0, nullptr, &event), "copy between host and device");
    DeviceEvent copy({event, clReleaseEvent});
    const cl_int status = clFlush(queue.get());
    // The copy may run all the same, and must not outlast the loan of its pinned memory.
    if (status != CL_SUCCESS) clWaitForEvents(1, &event);
    check(status, "start a copy");
    return copy;
}

auto pointer_copy(const DeviceBuffer& buffer) { return buffer.usm ? buffer.usm->copy : clEnqueueSVMMemcpy; }

/// `function` is clEnqueueWriteImage or clEnqueueReadImage.
PinnedPool::Copy row_copy(auto function, const QueueHandle& queue, const DeviceImage& image) {
    return [=](std::span<std::byte> pinned, std::size_t done) {
        const std::array<std::size_t, 3> origin{0, done / image.row_bytes(), 0};
        const std::array<std::size_t, 3> region{static_cast<std::size_t>(image.width),
                                                pinned.size() / image.row_bytes(), 1};
        return start_copy(function, queue, image.handle.get(), CL_FALSE, origin.data(), region.data(), 0, 0,
                          pinned.data());
    };
}

std::shared_ptr<std::byte> map_svm(const QueueHandle& queue, const DeviceBuffer& buffer) {
    check(clEnqueueSVMMap(queue.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, buffer.address(), buffer.bytes, 0,
                          nullptr, nullptr),
          "map SVM");
    return {buffer.address(), [queue, buffer](std::byte* address) {
                clEnqueueSVMUnmap(queue.get(), address, 0, nullptr, nullptr);
                clFinish(queue.get());
            }};
}

}  // namespace

void Queue::write(const DeviceBuffer& buffer, std::int64_t offset, std::span<const std::byte> bytes) const {
    pinned_->write(handle_, bytes, 1, [&](std::span<std::byte> pinned, std::size_t done) {
        if (buffer.kind == MemoryKind::buffer)
            return start_copy(clEnqueueWriteBuffer, handle_, buffer.object(), CL_FALSE, offset + done,
                              pinned.size(), pinned.data());
        return start_copy(pointer_copy(buffer), handle_, CL_FALSE, buffer.address(offset + done),
                          pinned.data(), pinned.size());
    });
}

void Queue::read(const DeviceBuffer& buffer, std::int64_t offset, std::span<std::byte> bytes) const {
    pinned_->read(handle_, bytes, 1, [&](std::span<std::byte> pinned, std::size_t done) {
        if (buffer.kind == MemoryKind::buffer)
            return start_copy(clEnqueueReadBuffer, handle_, buffer.object(), CL_FALSE, offset + done,
                              pinned.size(), pinned.data());
        return start_copy(pointer_copy(buffer), handle_, CL_FALSE, pinned.data(),
                          buffer.address(offset + done), pinned.size());
    });
}

void Queue::write(const DeviceImage& image, std::span<const std::byte> bytes) const {
    pinned_->write(handle_, bytes, image.row_bytes(), row_copy(clEnqueueWriteImage, handle_, image));
}

void Queue::read(const DeviceImage& image, std::span<std::byte> bytes) const {
    pinned_->read(handle_, bytes, image.row_bytes(), row_copy(clEnqueueReadImage, handle_, image));
}

std::shared_ptr<std::byte> Queue::lock(const DeviceBuffer& buffer) const {
    require(buffer.kind != MemoryKind::device_usm,
            "the host cannot lock device_usm; read or write it instead");
    if (buffer.usm || buffer.bytes == 0) return {buffer.handle, buffer.address()};
    if (buffer.kind == MemoryKind::svm) return map_svm(handle_, buffer);
    return map_buffer(handle_, {buffer.handle, buffer.object()}, buffer.bytes);
}

}  // namespace clarion
