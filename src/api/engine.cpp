#include "runtime/engine.hpp"

#include "core/errors.hpp"
#include "core/shape.hpp"
#include "core/utility.hpp"

namespace clarion {

std::vector<DeviceInfo> list_devices() {
    return map(find_devices(), [](const FoundDevice& device) { return device.info; });
}

void Event::wait() const { impl_->event.wait(); }
bool Event::is_complete() const { return impl_->event.is_complete(); }
void Event::signal() const { impl_->event.signal(); }

const TensorType& Memory::type() const { return impl_->type; }

void Memory::write(const Tensor& tensor) const {
    require(tensor.type() == type(), "{} cannot be written to memory for {}", tensor.type(), type());
    impl_->engine->transfers.write(impl_->buffer, 0, tensor.bytes());
}

Tensor Memory::read() const {
    std::vector<std::byte> bytes(byte_count(type()).value());
    impl_->engine->transfers.read(impl_->buffer, 0, bytes);
    return {type(), std::move(bytes)};
}

Engine::Engine(const EngineOptions& options) : impl_(std::make_shared<Impl>(choose_device(options.device))) {}

const DeviceInfo& Engine::device() const { return impl_->device.info(); }
EngineStatistics Engine::statistics() const { return impl_->device.statistics(); }

Memory Engine::allocate(const TensorType& type) const {
    const auto is_size = [](const Dimension& size) { return size.is_constant() && size.value() >= 0; };
    require(std::ranges::all_of(type.shape, is_size), "memory needs a constant shape, not {}", type.shape);
    return Memory(std::make_shared<Memory::Impl>(
        Memory::Impl{impl_, type, impl_->device.allocate(byte_count(type).value())}));
}

Memory Engine::upload(const Tensor& tensor) const {
    Memory memory = allocate(tensor.type());
    memory.write(tensor);
    return memory;
}

Event Engine::create_user_event() const {
    return Event(std::make_shared<Event::Impl>(Event::Impl{DeviceEvent::for_user(impl_->device)}));
}

}  // namespace clarion
