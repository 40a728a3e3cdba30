#include "runtime/matrix_unit_probe.hpp"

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

const CompileOptions on_the_unit{.forced_kernels = {"contraction_matrix_unit", "attention_matrix_unit"}};
const CompileOptions on_plain_kernels{.forced_kernels = {"contraction_plain", "attention_plain", "indexing"}};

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

Trial awkward_trial() {
    using enum ElementType;
    Trial trial;
    const Window padded{.strides = {1, 1}, .dilations = {1, 1}, .pads_begin = {1, 1}, .pads_end = {1, 1}};
    trial.add(Convolution{.window = padded}, {{f16, {1, 24, 13, 11}}, {f16, {43, 24, 3, 3}}});
    trial.add(MatMul{}, {{bf16, {77, 136}}, {bf16, {136, 51}}});
    for (const ElementType left : {i8, u8})
        for (const ElementType right : {i8, u8})
            trial.add(WideMatMul{}, {{left, {37, 80}}, {right, {80, 45}}});
    trial.add(Attention{.scale = 0.125F}, {{f16, {2, 77, 40}}, {f16, {2, 131, 40}}, {f16, {2, 131, 56}}});
    return trial;
}

/// Enough to fill the device with large tiles.
Trial large_trial(const DeviceProfile& device) {
    const std::int64_t rows = 128 * std::min<std::int64_t>(device.compute_units, 64);
    Trial trial;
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

/// A trial on the unit, and without it.
class Contest {
public:
    Contest(const std::shared_ptr<Engine::Impl>& engine, const DeviceProfile& claimed,
            const DeviceProfile& portable, const Trial& trial, const CompileOptions& of_the_rival)
        : outputs_(trial.outputs),
          inputs_(trial.inputs()),
          unit_(engine, claimed, compile(trial.topology, {claimed}, on_the_unit), inputs_),
          rival_(engine, portable, compile(trial.topology, {portable}, of_the_rival), inputs_) {}

    bool is_right() {
        unit_.run();
        rival_.run();
        return std::ranges::all_of(outputs_, [&](const std::string& name) {
            return agree(unit_.output(name), rival_.output(name));
        });
    }
    bool is_faster() { return seconds_of(unit_) < seconds_of(rival_); }

private:
    std::vector<std::string> outputs_;
    NamedTensors inputs_;
    ProbeNetwork unit_;
    ProbeNetwork rival_;
};

std::string find_fault(const std::shared_ptr<Engine::Impl>& engine, const DeviceProfile& claimed) {
    DeviceProfile portable = claimed;
    portable.drop_vendor_features();
    if (!Contest(engine, claimed, portable, awkward_trial(), on_plain_kernels).is_right())
        return "its result was wrong";
    if (claimed.emulates_matrix_unit) return {};
    Contest race(engine, claimed, portable, large_trial(claimed), {});
    if (!race.is_right()) return "its result was wrong";
    return race.is_faster() ? "" : "it was no faster than the portable kernel";
}

}  // namespace

std::string fault_of_matrix_unit(const std::shared_ptr<Engine::Impl>& engine, const DeviceProfile& claimed) {
    // Another driver, or a release with other kernels, is tried anew.
    std::string subject = engine->device.found().identity;
    const CompiledProgram program = compile(awkward_trial().topology, {claimed}, on_the_unit);
    for (const KernelCode& kernel : program.kernels) subject += kernel.entry_point;
    const std::string key = fingerprint("the matrix unit of " + subject);

    const DiskCache cache(engine->device.cache_folder(), engine->options.cache_bytes);
    if (const auto kept = cache.find(key)) return {reinterpret_cast<const char*>(kept->data()), kept->size()};
    std::string fault = find_fault(engine, claimed);
    cache.store(key, std::as_bytes(std::span(fault)));
    return fault;
}

}  // namespace clarion
