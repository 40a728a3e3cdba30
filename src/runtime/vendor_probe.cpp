#include "runtime/vendor_probe.hpp"

#include "core/errors.hpp"
#include "runtime/network.hpp"

namespace clarion {
namespace {

constexpr std::int64_t size = 64;

/// Small integers, whose products and sums f16 holds exactly.
std::vector<float> pattern(std::int64_t period) {
    std::vector<float> values(size * size);
    for (std::size_t index = 0; index < values.size(); ++index)
        values[index] = static_cast<float>(index % period) - 2;
    return values;
}

/// left * right^T
std::vector<float> product(const std::vector<float>& left, const std::vector<float>& right) {
    std::vector<float> sums(size * size);
    for (std::size_t index = 0; index < sums.size(); ++index)
        for (std::int64_t depth = 0; depth < size; ++depth)
            sums[index] += left[index / size * size + depth] * right[index % size * size + depth];
    return sums;
}

bool computes_rightly(const std::shared_ptr<Engine::Impl>& engine, TensorCores tier,
                      const std::string& kernel) {
    Topology topology;
    const TensorType type{ElementType::f16, {size, size}};
    const Value left = topology.add("left", Input{type.element, type.shape});
    const Value right = topology.add("right", Input{type.element, type.shape});
    topology.add_output("product", topology.add("", FullyConnected{}, {left, right}));
    Target target{engine->device.facts()};
    target.device.tensor_cores = tier;
    Network::Impl network(std::make_shared<Program::Impl>(
        engine, target.device, compile(topology, target, {.forced_kernels = {kernel}}), CompileOptions()));

    const auto bind = [&](const std::string& name, const std::vector<float>& values) {
        const Memory memory(std::make_shared<Memory::Impl>(
            Memory::Impl{engine, type, engine->device.allocate(size * size * 2)}));
        engine->transfers.write(memory.impl().buffer, 0,
                                Tensor(type.shape, values).convert(type.element).bytes());
        network.set_input(name, memory);
    };
    bind("left", pattern(5));
    bind("right", pattern(7));
    network.execute({}).wait();
    std::vector<std::byte> bytes(size * size * 2);
    engine->transfers.read(network.output("product").impl().buffer, 0, bytes);
    return Tensor(type, bytes).to_floats() == product(pattern(5), pattern(7));
}

}  // namespace

TensorCores probe_tensor_cores(const std::shared_ptr<Engine::Impl>& engine) {
    for (const auto& [tier, kernel] : {std::pair(TensorCores::wgmma, "contraction_wgmma"),
                                       std::pair(TensorCores::mma_sync, "contraction_mma_sync")}) {
        try {
            if (tier <= engine->device.facts().tensor_cores && computes_rightly(engine, tier, kernel))
                return tier;
        } catch (const Error& error) {
            if (error.code() != ErrorCode::build_failed) throw;
        }
    }
    return TensorCores::none;
}

}  // namespace clarion
