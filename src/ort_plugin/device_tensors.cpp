#include "ort_plugin/device_tensors.hpp"

#include "compiler/memory_plan.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace clarion::ort {
namespace {

/// "CL". It only has to differ from the vendors of other providers' memory.
constexpr std::uint32_t vendor_id = 0x434C;

struct Transfer : OrtDataTransferImpl {
    std::vector<DeviceTensors*> devices;

    bool knows(const OrtMemoryDevice* device) const {
        return std::ranges::any_of(devices, [&](const DeviceTensors* each) { return each->is(device); });
    }

    /// Empty for a tensor on the host.
    std::optional<Memory> memory_of(Ort::ConstValue tensor) const {
        const TensorType bytes{ElementType::u8, {static_cast<std::int64_t>(tensor.GetTensorSizeInBytes())}};
        for (DeviceTensors* const device : devices)
            if (device->holds(tensor))
                return device->memory_at(tensor.GetTensorRawData(), bytes, device->engine());
        return {};
    }

    void copy(Ort::ConstValue source, Ort::UnownedValue target) const {
        const std::size_t bytes = source.GetTensorSizeInBytes();
        const std::optional<Memory> from = memory_of(source);
        const std::optional<Memory> to = memory_of(Ort::ConstValue(target));
        if (from && to) return to->write(from->read());
        if (from) return from->read({static_cast<std::byte*>(target.GetTensorMutableRawData()), bytes});
        to.value().write({static_cast<const std::byte*>(source.GetTensorRawData()), bytes});
    }
};

bool is_host(const OrtMemoryDevice* device) {
    return Ort::GetEpApi().MemoryDevice_GetDeviceType(device) == OrtMemoryInfoDeviceType_CPU;
}

}  // namespace

DeviceTensors::DeviceTensors(std::size_t index)
    : OrtAllocator{ORT_API_VERSION},
      index_(index),
      info_("Clarion", OrtMemoryInfoDeviceType_GPU, vendor_id, index, OrtDeviceMemoryType_DEFAULT,
            buffer_alignment, OrtDeviceAllocator) {
    // Like ONNX Runtime's own allocators, these throw when memory runs out.
    Alloc = Reserve = [](OrtAllocator* self, std::size_t bytes) {
        return static_cast<DeviceTensors*>(self)->allocate(bytes);
    };
    Free = [](OrtAllocator* self, void* address) { static_cast<DeviceTensors*>(self)->release(address); };
    Info = [](const OrtAllocator* self) { return static_cast<const DeviceTensors*>(self)->info(); };
}

const Engine& DeviceTensors::engine() {
    const std::scoped_lock lock(mutex_);
    if (!engine_) engine_.emplace(EngineOptions{.device = std::to_string(index_)});
    return *engine_;
}

bool DeviceTensors::is(const OrtMemoryDevice* device) const {
    const OrtEpApi& api = Ort::GetEpApi();
    return api.MemoryDevice_GetDeviceType(device) == OrtMemoryInfoDeviceType_GPU &&
           api.MemoryDevice_GetVendorId(device) == vendor_id &&
           api.MemoryDevice_GetDeviceId(device) == index_;
}

Memory DeviceTensors::memory_at(const void* address, const TensorType& type, const Engine& user) {
    const std::int64_t bytes = memory_bytes(type);
    if (bytes == 0) return user.allocate(type);
    const auto* const first = static_cast<const std::byte*>(address);
    const std::scoped_lock lock(mutex_);
    const auto next = buffers_.upper_bound(first);
    require(next != buffers_.begin() &&
                first + bytes <= std::prev(next)->first + std::prev(next)->second.bytes,
            "a tensor on the device lies in no memory that the provider has allocated");
    const auto& [start, buffer] = *std::prev(next);
    return Memory(
        std::make_shared<Memory::Impl>(Memory::Impl{user.impl(), type, buffer.part(first - start)}));
}

void* DeviceTensors::allocate(std::size_t bytes) {
    if (bytes == 0) return nullptr;
    DeviceBuffer buffer = engine().impl()->device.allocate(static_cast<std::int64_t>(bytes));
    void* const address = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address == MAP_FAILED) throw std::bad_alloc();
    const std::scoped_lock lock(mutex_);
    buffers_.emplace(static_cast<const std::byte*>(address), std::move(buffer));
    return address;
}

void DeviceTensors::release(void* address) {
    const std::scoped_lock lock(mutex_);
    if (const auto entry = buffers_.extract(static_cast<const std::byte*>(address)))
        munmap(address, entry.mapped().bytes);
}

OrtDataTransferImpl* DeviceTensors::create_transfer(std::vector<DeviceTensors*> devices) {
    auto* const transfer = new Transfer{{ORT_API_VERSION}, std::move(devices)};
    transfer->Release = [](OrtDataTransferImpl* self) noexcept { delete static_cast<Transfer*>(self); };
    transfer->CanCopy = [](const OrtDataTransferImpl* self, const OrtMemoryDevice* from,
                           const OrtMemoryDevice* to) noexcept {
        const auto& own = *static_cast<const Transfer*>(self);
        return own.knows(from) ? own.knows(to) || is_host(to) : is_host(from) && own.knows(to);
    };
    transfer->CopyTensors = [](OrtDataTransferImpl* self, const OrtValue** sources, OrtValue** targets,
                               OrtSyncStream**, std::size_t count) noexcept {
        return guarded([&] {
            for (std::size_t index = 0; index < count; ++index)
                static_cast<Transfer*>(self)->copy(Ort::ConstValue(sources[index]),
                                                   Ort::UnownedValue(targets[index]));
        });
    };
    return transfer;
}

}  // namespace clarion::ort
