#include "inspect/device_tensor.hpp"

#include <algorithm>

namespace clarion {
namespace {

void gather(std::span<const Integers> distances, const std::byte* source, std::size_t size,
            std::byte*& target) {
    if (distances.empty()) {
        target = std::copy_n(source, size, target);
        return;
    }
    for (const std::int64_t distance : distances[0])
        gather(distances.subspan(1), source + distance, size, target);
}

}  // namespace

DeviceTensor::DeviceTensor(const Location& place, const Layout& layout, const Bindings& bindings)
    : type_{layout.element, substitute(layout.shape, bindings)}, memory_(place.memory) {
    if (element_count(type_.shape) == 0) return;
    const std::int64_t size = size_of(layout.element);
    span_begin_ = place.offset + layout.offset.substitute(bindings).value() * size;
    span_bytes_ = size;
    for (std::size_t axis = 0; axis < type_.shape.size(); ++axis) {
        const std::int64_t stride = layout.strides[axis].substitute(bindings).value();
        const Layout::Blocking blocking = layout.blocking.value_or(Layout::Blocking{.axis = -1});
        const std::int64_t block = blocking.size;
        const std::int64_t interleave = blocking.interleave;
        const auto distance_of = [&](std::int64_t index) {
            if (blocking.axis == axis) return index / block * stride + index % block * interleave;
            return stride == block ? index / interleave * interleave * stride + index % interleave
                                   : index * stride;
        };
        Integers& distances = distances_.emplace_back();
        for (std::int64_t index = 0; index < type_.shape[axis].value(); ++index)
            distances.push_back(distance_of(index) * size);
        const auto [lowest, highest] = std::ranges::minmax(distances);
        for (std::int64_t& distance : distances) distance -= lowest;
        span_begin_ += lowest;
        span_bytes_ += highest - lowest;
    }
}

Tensor DeviceTensor::read(const Queue& queue) const {
    std::vector<std::byte> bytes(byte_count(type_).value());
    std::byte* target = bytes.data();
    if (!bytes.empty()) gather(distances_, read_span(queue).data(), size_of(type_.element), target);
    return {type_, std::move(bytes)};
}

std::vector<std::byte> DeviceTensor::read_span(const Queue& queue) const {
    std::vector<std::byte> bytes(span_bytes_);
    queue.read(memory_, span_begin_, bytes);
    return bytes;
}

void DeviceTensor::write_span(const Queue& queue, std::span<const std::byte> bytes) const {
    queue.write(memory_, span_begin_, bytes);
}

std::vector<DeviceTensor> outputs_of(const Network::Impl& network, const PrimitiveInstance& instance) {
    const Step& step = instance.step();
    const Problem& problem = *step.selected.problem;
    std::vector<DeviceTensor> outputs;
    const auto add = [&](const Reference& reference, const Layout& layout) {
        const Location& buffer = network.locations()[reference.buffer];
        outputs.emplace_back(Location{buffer.memory, buffer.offset + reference.offset}, layout,
                             network.bindings());
    };
    add(step.output, problem.output);
    const std::vector<KernelPlan::Target>& targets = step.selected.plan.targets;
    for (std::size_t pointer = 0; pointer < targets.size(); ++pointer) {
        const KernelPlan::Target& target = targets[pointer];
        if (target.kind == KernelPlan::Target::Kind::output && target.index == outputs.size())
            add(step.pointers[pointer], problem.further_outputs.at(target.index - 1));
    }
    return outputs;
}

}  // namespace clarion
