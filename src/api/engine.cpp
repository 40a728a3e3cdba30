#include "runtime/engine.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clarion {

std::vector<DeviceInfo> list_devices() {
    return map(find_devices(), [](const FoundDevice& device) { return device.info; });
}

void Event::wait() const {
    impl_->event.wait();
    impl_->run.check();
}

void Event::wait_asleep() const {
    impl_->event.wait_asleep();
    impl_->run.check();
}

void Event::on_complete(std::function<void(bool)> callback) const {
    impl_->event.on_complete(std::move(callback));
}

bool Event::is_complete() const {
    if (!impl_->event.is_complete()) return false;
    wait();  // It returns at once, but only a wait makes the results visible to other queues.
    return true;
}

void Event::signal() const { impl_->event.signal(); }

const TensorType& Memory::type() const { return impl_->type; }
MemoryKind Memory::kind() const { return impl_->buffer.kind; }

void Memory::write(const Tensor& tensor) const {
    require(tensor.type() == type(), "{} cannot be written to memory for {}", tensor.type(), type());
    write(tensor.bytes());
}

void Memory::write(std::span<const std::byte> bytes) const {
    require_length(type(), bytes);
    impl_->engine->transfers.write(impl_->buffer, 0, bytes);
}

Tensor Memory::read() const {
    std::vector<std::byte> bytes(memory_bytes(type()));
    read(bytes);
    return {type(), std::move(bytes)};
}

void Memory::read(std::span<std::byte> bytes) const {
    require_length(type(), bytes);
    impl_->writer.check();
    impl_->engine->transfers.read(impl_->buffer, 0, bytes);
}

std::shared_ptr<std::byte> Memory::lock() const {
    impl_->writer.check();
    return impl_->engine->transfers.lock(impl_->buffer);
}

Engine::Engine(const EngineOptions& options)
    : impl_(std::make_shared<Impl>(choose_device(options.device), options)) {}

const DeviceInfo& Engine::device() const { return impl_->device.info(); }
EngineStatistics Engine::statistics() const { return impl_->device.statistics(); }

Memory Engine::allocate(const TensorType& type, std::optional<MemoryKind> kind) const {
    return impl_->allocate(type, kind.value_or(impl_->device.lockable_kind()));
}

Memory Engine::upload(const Tensor& tensor, std::optional<MemoryKind> kind) const {
    Memory memory = allocate(tensor.type(), kind);
    memory.write(tensor);
    return memory;
}

std::shared_ptr<std::byte> Engine::allocate_pinned(std::size_t bytes) const {
    return impl_->transfers.allocate_pinned(bytes);
}

Event Engine::create_user_event() const {
    return Event(std::make_shared<Event::Impl>(Event::Impl{DeviceEvent::for_user(impl_->device)}));
}

}  // namespace clarion
