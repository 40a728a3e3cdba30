#pragma once

#include "runtime/network.hpp"

namespace clarion {

/// A tensor inside a network, in whatever layout the compiler gave it.
class DeviceTensor {
public:
    DeviceTensor(const Location& place, const Layout& layout, const Bindings& bindings);

    const TensorType& type() const { return type_; }
    /// In row-major order.
    Tensor read(const Queue& queue) const;

    /// The bytes from its lowest element to its highest, with whatever lies between them.
    std::vector<std::byte> read_span(const Queue& queue) const;
    void write_span(const Queue& queue, std::span<const std::byte> bytes) const;

private:
    TensorType type_;
    DeviceBuffer memory_;
    std::int64_t span_begin_ = 0;
    std::int64_t span_bytes_ = 0;
    /// For each axis and each index along it, the bytes that it adds to a place in the span.
    std::vector<Integers> distances_;
};

/// The tensors that an instance of a bound network writes.
std::vector<DeviceTensor> outputs_of(const Network::Impl& network, const PrimitiveInstance& instance);

}  // namespace clarion
