#include "runtime/vendor_probe.hpp"

#include "core/errors.hpp"
#include "runtime/probe_network.hpp"
#include "runtime/tier_probe.hpp"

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

std::string fault_of_kernel(const std::shared_ptr<Engine::Impl>& engine, const DeviceProfile& profile,
                            const std::string& kernel) {
    Topology topology;
    const TensorType type{ElementType::f16, {size, size}};
    const Value left = topology.add("left", Input{type.element, type.shape});
    const Value right = topology.add("right", Input{type.element, type.shape});
    topology.add_output("product", topology.add("", FullyConnected{}, {left, right}));
    ProbeNetwork network(engine, profile, compile(topology, {profile}, {.forced_kernels = {kernel}}),
                         {{"left", Tensor(type.shape, pattern(5)).convert(type.element)},
                          {"right", Tensor(type.shape, pattern(7)).convert(type.element)}});
    network.run();
    return network.output("product").to_floats() == product(pattern(5), pattern(7)) ? ""
                                                                                    : "its result was wrong";
}

struct Feature {
    std::string_view name;
    /// A kernel that has run on such cards, and vouches for the features after it too; or a tier on trial.
    std::variant<std::string_view, Tier> probe;
    bool (*is_claimed)(const DeviceProfile&);
    void (*drop)(DeviceProfile&);
};

constexpr auto features = std::to_array<Feature>({
    {"TMA", "contraction_persistent", [](const DeviceProfile& device) { return device.has_tma; },
     [](DeviceProfile& device) { device.has_tma = false; }},
    {"wgmma", "contraction_wgmma",
     [](const DeviceProfile& device) { return device.has(MatrixInstruction::wgmma); },
     [](DeviceProfile& device) { device.matrix_instructions.erase(MatrixInstruction::wgmma); }},
    {"mma.sync and inline PTX", "contraction_mma_sync",
     [](const DeviceProfile& device) { return device.has_inline_ptx; },
     [](DeviceProfile& device) { device.drop_vendor_features(); }},
    // Intel's runtime for CPUs passes the tests with these two.
    {"sub-groups", Tier::shuffles,
     [](const DeviceProfile& device) { return device.has_shuffles && !device.is_cpu; },
     [](DeviceProfile& device) { device.has_shuffles = false; }},
    {"f16 arithmetic", Tier::f16_pairs,
     [](const DeviceProfile& device) { return device.has_f16 && !device.is_cpu; },
     [](DeviceProfile& device) { device.has_f16 = false; }},
    {"the matrix unit", Tier::matrix_unit,
     [](const DeviceProfile& device) { return !device.matrix_instructions.empty(); },
     [](DeviceProfile& device) { device.matrix_instructions.clear(); }},
});

/// Empty if all is well.
std::string fault_of(const std::shared_ptr<Engine::Impl>& engine, const Feature& feature,
                     const DeviceProfile& with, const DeviceProfile& without) try {
    if (const auto* tier = std::get_if<Tier>(&feature.probe))
        return fault_of_tier(engine, *tier, with, without);
    return fault_of_kernel(engine, with, std::string(std::get<std::string_view>(feature.probe)));
} catch (const Error& error) {
    if (error.code() != ErrorCode::build_failed) throw;
    return error.what();
}

}  // namespace

DeviceProfile probe_vendor_features(const std::shared_ptr<Engine::Impl>& engine, DeviceProfile claimed) {
    for (const Feature& feature : features) {
        if (!feature.is_claimed(claimed)) continue;
        DeviceProfile without = claimed;
        feature.drop(without);
        const std::string fault = fault_of(engine, feature, claimed, without);
        if (fault.empty() && std::holds_alternative<std::string_view>(feature.probe)) break;
        if (fault.empty()) continue;
        // Only of a matrix unit would the user expect that it pays.
        const bool is_news = fault != no_faster || without.matrix_instructions != claimed.matrix_instructions;
        if (is_news && engine->options.on_warning)
            engine->options.on_warning(fmt::format("the probe of {} failed on {}: {}; going on without it",
                                                   feature.name, engine->device.info().name, fault));
        claimed = without;
    }
    return claimed;
}

}  // namespace clarion
