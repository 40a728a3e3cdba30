#pragma once

#include "ort_plugin/boundary.hpp"
#include "runtime/engine.hpp"

namespace clarion::ort {

/// Lets ONNX Runtime keep tensors on one OpenCL device. Thread-safe.
///
/// It takes allocations for pointers and adds offsets to them, which a `cl_mem` would not survive. So each
/// buffer stands behind a range of addresses that is reserved and never touched.
class DeviceTensors : public OrtAllocator {
public:
    /// `index` is the device's place in `list_devices()`.
    explicit DeviceTensors(std::size_t index);
    DeviceTensors(const DeviceTensors&) = delete;
    DeviceTensors& operator=(const DeviceTensors&) = delete;

    const OrtMemoryInfo* info() const { return info_; }
    /// The engine whose context holds the tensors. It is made on first use.
    const Engine& engine();
    bool is(const OrtMemoryDevice* device) const;
    bool holds(const OrtValue* tensor) const { return is(Ort::GetEpApi().Value_GetMemoryDevice(tensor)); }
    /// The tensor at an address, for an engine on this one's context.
    Memory memory_at(const void* address, const TensorType& type, const Engine& user);

    /// What copies between the host and this device. ONNX Runtime releases it.
    static OrtDataTransferImpl* create_transfer(std::vector<DeviceTensors*> devices);

private:
    void* allocate(std::size_t bytes);
    void release(void* address);

    std::size_t index_;
    Ort::MemoryInfo info_;
    std::mutex mutex_;
    std::optional<Engine> engine_;
    std::map<const std::byte*, DeviceBuffer> buffers_;
};

}  // namespace clarion::ort
