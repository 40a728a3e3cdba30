#include "inspect/ceilings.hpp"

#include "inspect/device_timer.hpp"
#include "inspect/values.hpp"
#include "runtime/network.hpp"

#include <cmath>

namespace clarion {
namespace {

/// The fastest run of a primitive over one input and, if there are any, weights.
double best_seconds(const Engine& engine, const Primitive& primitive, const TensorType& type,
                    const std::optional<Tensor>& weights = {}) {
    Topology topology;
    std::vector<Value> operands{topology.add("input", Input{type.element, type.shape})};
    if (weights) operands.push_back(topology.add("", Constant{*weights}));
    topology.add_output("output", topology.add("", primitive, operands));

    Network network(Program(engine, topology));
    network.set_input("input", engine.upload(seeded_tensor(type, 1)));
    set_trace(network, {});
    network.execute().wait();
    const StoppingRules rules{
        .min_samples = 5, .min_seconds = 0.02, .max_noise = INFINITY, .timeout_seconds = 1};
    return DeviceTimer(engine.impl()->device).batched(network.impl().instances(), rules).samples.minimum();
}

}  // namespace

double measure_bandwidth_ceiling(const Engine& engine) {
    const DeviceProfile& profile = engine.impl()->device.profile();
    const std::int64_t wanted = profile.is_cpu ? 128 << 20 : 512 << 20;
    const std::int64_t count =
        std::min({wanted, profile.max_allocation, engine.device().memory_bytes / 8}) / sizeof(float);
    return 2.0 * count * sizeof(float) / best_seconds(engine, Reorder{}, {ElementType::f32, {count}});
}

double measure_operation_ceiling(const Engine& engine, ElementType element) {
    const std::int64_t size = engine.impl()->device.profile().is_cpu ? 768 : 4096;
    const TensorType type{element, {size, size}};
    return 2.0 * size * size * size /
           best_seconds(engine, MatMul{}, type, seeded_tensor(type, 2, 1 / std::sqrt(size)));
}

}  // namespace clarion
