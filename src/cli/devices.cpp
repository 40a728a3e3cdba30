#include "cli/commands.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace clarion::cli {
namespace {

std::string_view name_of(DeviceKind kind) {
    switch (kind) {
        case DeviceKind::gpu: return "gpu";
        case DeviceKind::cpu: return "cpu";
        default: return "other";
    }
}

void print_json(const std::vector<DeviceInfo>& devices) {
    using Json = nlohmann::ordered_json;
    Json list = Json::array();
    for (const DeviceInfo& device : devices)
        list.push_back({{"index", list.size()},
                        {"name", device.name},
                        {"kind", name_of(device.kind)},
                        {"platform", device.platform},
                        {"driver", device.driver},
                        {"compute_units", device.compute_units},
                        {"memory_bytes", device.memory_bytes}});
    fmt::print("{}\n", list.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_text(const std::vector<DeviceInfo>& devices) {
    constexpr double gibibyte = 1 << 30;
    for (std::size_t index = 0; index < devices.size(); ++index) {
        const DeviceInfo& device = devices[index];
        fmt::print("{}: {}\n   {}, {} compute units, {:.1f} GiB; {}, driver {}\n", index, device.name,
                   name_of(device.kind), device.compute_units,
                   static_cast<double>(device.memory_bytes) / gibibyte, device.platform, device.driver);
    }
}

}  // namespace

void show_devices(bool as_json) {
    const std::vector<DeviceInfo> devices = list_devices();
    if (devices.empty()) const Engine throws_what_to_install;
    if (as_json)
        print_json(devices);
    else
        print_text(devices);
}

}  // namespace clarion::cli
