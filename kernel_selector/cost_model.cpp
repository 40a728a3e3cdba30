#include "kernel_selector/cost_model.hpp"

#include "core/functions.hpp"
#include "core/shape.hpp"

#include <algorithm>
#include <cmath>

namespace clarion {
namespace {

/// A card under load lowers its clock: an H200 from 1.98 to about 1.7 GHz.
constexpr double sustained_clock_share = 0.86;
/// Of a large copy's rate, for kernels that are short and do more than copy. Fitted.
constexpr double sustained_bandwidth_share = 0.677;

// Instructions of one result, counted roughly: for its address and its store, and for each term.
constexpr double store_cycles = 4;
constexpr double simple_term_cycles = 1.5;
constexpr double costly_term_cycles = 18;

}  // namespace

double seconds_of_cycles(const DeviceProfile& device, double cycles) {
    return cycles / (device.cycles_per_second * sustained_clock_share);
}

double seconds_of_operations(const DeviceProfile& device, double operations) {
    return seconds_of_cycles(device, operations / (device.compute_units * device.unit_operations_per_cycle));
}

double seconds_of_bytes(const DeviceProfile& device, double bytes) {
    return bytes / (device.compute_units * device.unit_bytes_per_second * sustained_bandwidth_share);
}

double traffic_bytes(const Problem& problem, const std::vector<Layout>& inputs,
                     const std::function<double(const Dimension&)>& value_of) {
    double bytes = value_of(byte_count(problem.output.type()));
    for (const Layout& further : problem.further_outputs) bytes += value_of(byte_count(further.type()));
    // A gather reads no more of its table than it writes.
    const double most = std::holds_alternative<Gather>(problem.operation.primitive) ? bytes : INFINITY;
    for (const Layout& input : inputs) bytes += std::min(value_of(byte_count(input.type())), most);
    return bytes;
}

double memory_seconds(const Problem& problem) {
    const auto value_of = [](const Dimension& size) { return typical(size); };
    return seconds_of_bytes(problem.device, traffic_bytes(problem, problem.inputs, value_of));
}

double streaming_seconds(const Problem& problem, double items, double loads) {
    const DeviceProfile& device = problem.device;
    const double waves = std::max(1.0, items / (device.compute_units * device.unit_items));
    return memory_seconds(problem) + waves * loads * device.latency_seconds;
}

double epilogue_cycles(const Problem& problem) {
    double cycles = store_cycles;
    for (const Term& term : problem.operation.epilogue) {
        const bool is_costly =
            term.kind == Term::Kind::apply && info_of(term.function).cost == FunctionInfo::Cost::costly;
        cycles += is_costly ? costly_term_cycles : simple_term_cycles;
    }
    return cycles / problem.operation.sums_per_result;
}

double groups_per_unit(const DeviceProfile& device, const Dimension& groups) {
    return std::ceil(typical(groups) / device.compute_units);
}

}  // namespace clarion
