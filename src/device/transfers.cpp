// How a queue moves bytes between the host and each kind of memory.

#include "core/errors.hpp"
#include "device/calls.hpp"
#include "device/pinned_pool.hpp"
#include "device/queue.hpp"
#include "device/usm.hpp"

namespace clarion {
namespace {

/// Starts a copy that does not block and waits for nothing but its queue. `enqueue` is given the queue and
/// the place for the copy's event.
DeviceEvent start_copy(const QueueHandle& queue, const auto& enqueue) {
    cl::Event event;
    check(enqueue(use(queue), &event), "copy between host and device");
    const cl_int status = queue->flush();
    // The copy may run all the same, and must not outlast the loan of its pinned memory.
    if (status != CL_SUCCESS) event.wait();
    check(status, "start a copy");
    return DeviceEvent(own(std::move(event)));
}

/// For SVM and USM.
cl_int copy_pointer(const cl::CommandQueue& queue, const DeviceBuffer& buffer, void* target,
                    const void* source, std::size_t bytes, cl::Event& event) {
    const auto copy = buffer.usm ? buffer.usm->copy : clEnqueueSVMMemcpy;
    return copy(queue(), CL_FALSE, target, source, bytes, 0, nullptr, &event());
}

enum class Direction { to_device, to_host };

PinnedPool::Copy row_copy(Direction direction, const QueueHandle& handle, const DeviceImage& image) {
    return [=](std::span<std::byte> pinned, std::size_t done) {
        const std::array<std::size_t, 3> origin{0, done / image.row_bytes(), 0};
        const std::array<std::size_t, 3> region{static_cast<std::size_t>(image.width),
                                                pinned.size() / image.row_bytes(), 1};
        return start_copy(handle, [&](const cl::CommandQueue& queue, cl::Event* event) {
            if (direction == Direction::to_device)
                return queue.enqueueWriteImage(*image.handle, CL_FALSE, origin, region, 0, 0, pinned.data(),
                                               nullptr, event);
            return queue.enqueueReadImage(*image.handle, CL_FALSE, origin, region, 0, 0, pinned.data(),
                                          nullptr, event);
        });
    };
}

std::shared_ptr<std::byte> map_svm(const QueueHandle& queue, const DeviceBuffer& buffer) {
    check(clEnqueueSVMMap(use(queue).get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, buffer.address(),
                          buffer.bytes, 0, nullptr, nullptr),
          "map SVM");
    return {buffer.address(), [queue, buffer](std::byte* address) {
                if (is_forked()) return;
                clEnqueueSVMUnmap(queue->get(), address, 0, nullptr, nullptr);
                queue->finish();
            }};
}

}  // namespace

void Queue::write(const DeviceBuffer& buffer, std::int64_t offset, std::span<const std::byte> bytes) const {
    if (const auto last = start_write(buffer, offset, bytes)) complete(*last);
}

std::optional<DeviceEvent> Queue::start_write(const DeviceBuffer& buffer, std::int64_t offset,
                                              std::span<const std::byte> bytes) const {
    return pinned_->write(handle_, bytes, 1, [&](std::span<std::byte> pinned, std::size_t done) {
        return start_copy(handle_, [&](const cl::CommandQueue& queue, cl::Event* event) {
            if (buffer.kind == MemoryKind::buffer)
                return queue.enqueueWriteBuffer(*buffer.wrapper, CL_FALSE, offset + done, pinned.size(),
                                                pinned.data(), nullptr, event);
            return copy_pointer(queue, buffer, buffer.address(offset + done), pinned.data(), pinned.size(),
                                *event);
        });
    });
}

void Queue::read(const DeviceBuffer& buffer, std::int64_t offset, std::span<std::byte> bytes) const {
    pinned_->read(handle_, bytes, 1, [&](std::span<std::byte> pinned, std::size_t done) {
        return start_copy(handle_, [&](const cl::CommandQueue& queue, cl::Event* event) {
            if (buffer.kind == MemoryKind::buffer)
                return queue.enqueueReadBuffer(*buffer.wrapper, CL_FALSE, offset + done, pinned.size(),
                                               pinned.data(), nullptr, event);
            return copy_pointer(queue, buffer, pinned.data(), buffer.address(offset + done), pinned.size(),
                                *event);
        });
    });
}

void Queue::write(const DeviceImage& image, std::span<const std::byte> bytes) const {
    if (const auto last =
            pinned_->write(handle_, bytes, image.row_bytes(), row_copy(Direction::to_device, handle_, image)))
        complete(*last);
}

void Queue::read(const DeviceImage& image, std::span<std::byte> bytes) const {
    pinned_->read(handle_, bytes, image.row_bytes(), row_copy(Direction::to_host, handle_, image));
}

std::shared_ptr<std::byte> Queue::allocate_pinned(std::size_t bytes) const {
    return pinned_->allocate(handle_, bytes);
}

std::shared_ptr<std::byte> Queue::lock(const DeviceBuffer& buffer) const {
    require(buffer.kind != MemoryKind::device_usm,
            "the host cannot lock device_usm; read or write it instead");
    if (buffer.usm || buffer.bytes == 0) return {buffer.handle, buffer.address()};
    if (buffer.kind == MemoryKind::svm) return map_svm(handle_, buffer);
    return map_buffer(handle_, {buffer.handle, buffer.wrapper}, buffer.bytes);
}

}  // namespace clarion
