#pragma once

#include "device/handles.hpp"

#include <clarion/engine.hpp>

namespace clarion {

struct UsmCalls;

/// Device memory of any kind. Copies refer to the same bytes, which live as long as any copy.
///
/// OpenCL also keeps a buffer for the commands that use it. SVM and USM need `Device::keep_until` for that.
struct DeviceBuffer {
    /// The `cl_mem` of a buffer, and the address of the other kinds.
    std::shared_ptr<void> handle;
    std::int64_t bytes = 0;
    MemoryKind kind = MemoryKind::buffer;
    /// Set for USM.
    std::shared_ptr<const UsmCalls> usm;
    /// Set for a buffer. `handle` keeps it alive.
    cl::Buffer* wrapper = nullptr;

    _cl_mem* object() const { return static_cast<_cl_mem*>(handle.get()); }
    std::byte* address(std::int64_t offset = 0) const {
        return static_cast<std::byte*>(handle.get()) + offset;
    }

    /// `count` bytes from `offset` on, or else all the rest, as memory of their own for kernels that take no
    /// offset.
    DeviceBuffer part(std::int64_t offset, std::optional<std::int64_t> count = {}) const;
};

/// A 2-D image with 8 bits to a channel, which kernels read and write as 0 to 1.
struct DeviceImage {
    ImageHandle handle;
    std::int64_t width = 0;
    std::int64_t height = 0;
    std::int64_t channels = 0;

    std::int64_t row_bytes() const { return width * channels; }
    std::int64_t bytes() const { return row_bytes() * height; }
};

}  // namespace clarion
