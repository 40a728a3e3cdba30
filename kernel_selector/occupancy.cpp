#include "kernel_selector/occupancy.hpp"

#include "core/utility.hpp"

#include <bit>

namespace clarion {
namespace {

/// What a group takes beyond its own local memory: NVIDIA's kilobyte, and as much for alignment.
constexpr std::int64_t reserved_local_bytes = 2048;
constexpr std::int64_t register_granule = 8;

}  // namespace

std::int64_t usual_items(const DeviceProfile& device) {
    return std::min<std::int64_t>(128, std::bit_floor<std::uint64_t>(device.max_items));
}

std::int64_t items_for_lanes(const DeviceProfile& device, std::int64_t lanes) {
    return std::max(usual_items(device), lanes);
}

std::int64_t usual_width(const Problem& problem) {
    if (!problem.specialize || !is_vectorizable(problem.operation.epilogue)) return 1;
    return problem.device.is_cpu ? 16 : 16 / std::max<std::int64_t>(size_of(problem.output.element), 2);
}

std::int64_t most_local_bytes(const DeviceProfile& device) {
    if (device.unit_local_bytes == 0) return device.local_bytes;
    return std::min(device.local_bytes, device.unit_local_bytes - reserved_local_bytes);
}

std::int64_t resident_groups(const DeviceProfile& device, std::int64_t items, std::int64_t registers,
                             std::int64_t local_bytes) {
    if (items > device.max_items || local_bytes > most_local_bytes(device)) return 0;
    if (device.unit_local_bytes == 0 || device.unit_registers == 0) return 1;
    return std::min(device.unit_registers /
                        (items * round_up(std::min(registers, most_registers), register_granule)),
                    device.unit_local_bytes / (local_bytes + reserved_local_bytes));
}

}  // namespace clarion
