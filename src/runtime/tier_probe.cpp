#include "runtime/tier_probe.hpp"

#include "core/checksum.hpp"
#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "device/disk_cache.hpp"
#include "measure/clock.hpp"
#include "runtime/probe_network.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace clarion {
namespace {

const CompileOptions on_plain_kernels{
    .forced_kernels = {"contraction_plain", "attention_plain", "indexing", "rows_plain", "reduce_plain"}};

CompileOptions on_the_kernels_of(Tier tier) {
    if (tier == Tier::shuffles) return {.forced_kernels = {"rows_shared", "reduce_shared"}};
    if (tier == Tier::f16_pairs) return {.forced_kernels = {"contraction_tiled"}};
    return {.forced_kernels = {"contraction_matrix_unit", "attention_matrix_unit", "contraction_mma_sync",
                               "attention_mma_sync"}};
}

/// Separate nodes, each with inputs of its own.
class Trial {
public:
    void add(const Primitive& primitive, const std::vector<TensorType>& types) {
        std::vector<Value> values;
        for (const TensorType& type : types) {
            const std::string name = fmt::format("input {}", types_.size());
            types_.emplace(name, type);
            values.push_back(topology.add(name, Input{type.element, type.shape}));
        }
        outputs.push_back(fmt::format("output {}", outputs.size()));
        topology.add_output(outputs.back(), topology.add("", primitive, values));
    }

    /// Bytes of their whole range, and floats so small that no sum is rounded.
    NamedTensors inputs() const {
        std::minstd_rand random;
        NamedTensors tensors;
        for (const auto& [name, type] : types_) {
            std::vector<float> values(element_count(type.shape).value());
            const int count = is_float(type.element) ? 5 : 256;
            const int least = type.element == ElementType::u8 ? 0 : -count / 2;
            for (float& value : values)
                value = static_cast<float>(least + static_cast<int>(random() % count));
            tensors.emplace(name, Tensor(type.shape, values).convert(type.element));
        }
        return tensors;
    }

    Topology topology;
    std::vector<std::string> outputs;

private:
    std::map<std::string, TensorType> types_;
};

Trial awkward_trial(Tier tier) {
    using enum ElementType;
    Trial trial;
    if (tier == Tier::shuffles) {
        for (const std::int64_t columns : {13, 131, 3001}) {
            trial.add(Normalize{.axes = {1}}, {{f32, {7, columns}}});
            trial.add(Reduce{.reduction = Reduction::sum, .axes = {1}}, {{f32, {7, columns}}});
        }
        return trial;
    }
    const Window padded{.strides = {1, 1}, .dilations = {1, 1}, .pads_begin = {1, 1}, .pads_end = {1, 1}};
    trial.add(Convolution{.window = padded}, {{f16, {1, 24, 13, 11}}, {f16, {43, 24, 3, 3}}});
    if (tier == Tier::f16_pairs) return trial;
    trial.add(MatMul{}, {{bf16, {77, 136}}, {bf16, {136, 51}}});
    for (const ElementType left : {i8, u8})
        for (const ElementType right : {i8, u8})
            trial.add(WideMatMul{}, {{left, {37, 80}}, {right, {80, 45}}});
    trial.add(Attention{.scale = 0.125F}, {{f16, {2, 77, 40}}, {f16, {2, 131, 40}}, {f16, {2, 131, 56}}});
    return trial;
}

/// Enough to fill the device with large tiles.
Trial large_trial(Tier tier, const DeviceProfile& device) {
    const std::int64_t rows = 128 * std::min<std::int64_t>(device.compute_units, 64);
    Trial trial;
    if (tier == Tier::shuffles)
        trial.add(Normalize{.axes = {1}}, {{ElementType::f16, {rows, 512}}});
    else
        trial.add(FullyConnected{}, {{ElementType::f16, {rows, 512}}, {ElementType::f16, {512, 512}}});
    return trial;
}

/// Two roundings to bf16 differ by less than the tolerance, and a misplaced lane by far more.
bool agree(const Tensor& result, const Tensor& reference) {
    constexpr float tolerance = 1.0F / 64;
    if (!is_float(reference.type().element)) return std::ranges::equal(result.bytes(), reference.bytes());
    const std::vector<float> wanted = reference.to_floats();
    const auto [least, most] = std::ranges::minmax(wanted);
    const float bound = tolerance * std::max(-least, most);
    return std::ranges::equal(result.to_floats(), wanted,
                              [&](float found, float right) { return std::abs(found - right) <= bound; });
}

double seconds_of(ProbeNetwork& network) {
    return least_of([&] { return time_of([&] { network.run(); }); });
}

/// A device with a tier, and without it.
struct Rivals {
    const std::shared_ptr<Engine::Impl>& engine;
    Tier tier;
    const DeviceProfile& with;
    const DeviceProfile& without;
};

class Contest {
public:
    Contest(const Rivals& rivals, const Trial& trial, const CompileOptions& of_the_rival)
        : outputs_(trial.outputs),
          inputs_(trial.inputs()),
          tier_(rivals.engine, rivals.with,
                compile(trial.topology, {rivals.with}, on_the_kernels_of(rivals.tier)), inputs_),
          rival_(rivals.engine, rivals.without, compile(trial.topology, {rivals.without}, of_the_rival),
                 inputs_) {}

    bool is_right() {
        tier_.run();
        rival_.run();
        return std::ranges::all_of(outputs_, [&](const std::string& name) {
            return agree(tier_.output(name), rival_.output(name));
        });
    }
    bool is_faster() { return seconds_of(tier_) < seconds_of(rival_); }

private:
    std::vector<std::string> outputs_;
    NamedTensors inputs_;
    ProbeNetwork tier_;
    ProbeNetwork rival_;
};

std::string_view find_fault(const Rivals& rivals) {
    constexpr std::string_view wrong = "its result was wrong";
    if (!Contest(rivals, awkward_trial(rivals.tier), on_plain_kernels).is_right()) return wrong;
    if (rivals.with.emulates_matrix_unit) return {};
    Contest race(rivals, large_trial(rivals.tier, rivals.with), {});
    if (!race.is_right()) return wrong;
    return race.is_faster() ? "" : no_faster;
}

}  // namespace

std::string fault_of_tier(const std::shared_ptr<Engine::Impl>& engine, Tier tier, const DeviceProfile& with,
                          const DeviceProfile& without) {
    // Another driver, or a release with other kernels, is tried anew.
    std::string subject = engine->device.found().identity;
    const CompiledProgram program = compile(awkward_trial(tier).topology, {with}, on_the_kernels_of(tier));
    for (const KernelCode& kernel : program.kernels) subject += kernel.entry_point;
    const std::string key = fingerprint("a tier of " + subject);

    const DiskCache cache(engine->device.cache_folder(), engine->options.cache_bytes);
    if (const auto kept = cache.find(key)) return {reinterpret_cast<const char*>(kept->data()), kept->size()};
    const std::string_view fault = find_fault({engine, tier, with, without});
    cache.store(key, std::as_bytes(std::span(fault)));
    return std::string(fault);
}

}  // namespace clarion
