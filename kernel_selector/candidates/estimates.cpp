#include "kernel_selector/candidates/candidates.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace clarion {

std::int64_t usual_items(const DeviceFacts& device) {
    return std::min<std::int64_t>(128, std::bit_floor<std::uint64_t>(device.max_items));
}

std::int64_t usual_width(const Problem& problem) {
    if (!problem.specialize || !is_all_float(problem.operation.epilogue)) return 1;
    return problem.device.is_cpu ? 16 : 16 / size_of(problem.output.element);
}

Rates::Rates(const DeviceFacts& device) {
    const auto units = static_cast<double>(device.compute_units);
    cycles_per_second = device.is_cpu ? 3e9 : 1.7e9;
    bytes_per_second = units * (device.is_cpu ? 1e10 : 2.1e10);
    scalar_operations_per_second = units * cycles_per_second * (device.is_cpu ? 2 : 256);
    items_to_fill = units * (device.is_cpu ? 1 : 1024);
    latency_seconds = device.is_cpu ? 1e-9 : 3e-7;
}

double memory_seconds(const Problem& problem) {
    double bytes = typical(byte_count(problem.output.type()));
    // A gather reads no more of its table than it writes.
    const double most = std::holds_alternative<Gather>(problem.operation.primitive) ? bytes : INFINITY;
    for (const Layout& input : problem.inputs) bytes += std::min(typical(byte_count(input.type())), most);
    return bytes / Rates(problem.device).bytes_per_second;
}

double streaming_seconds(const Problem& problem, double items, double loads) {
    const Rates rates(problem.device);
    return memory_seconds(problem) +
           std::max(1.0, items / rates.items_to_fill) * loads * rates.latency_seconds;
}

}  // namespace clarion
