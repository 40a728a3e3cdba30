#include "cli/commands.hpp"
#include "core/enum_names.hpp"
#include "core/utility.hpp"
#include "runtime/engine.hpp"

#include <clarion/error.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace clarion::cli {
namespace {

using Json = nlohmann::ordered_json;

/// Null, after a warning, for a device that cannot be opened or probed.
Json profile_of(std::size_t index) try {
    const Engine engine = open_engine({.device = std::to_string(index)});
    Json profile;
    DeviceProfile::fields(engine.impl()->profile(true),
                          Overloaded{[&](const char* name, const auto& value) { profile[name] = value; },
                                     [&](const char* name, const std::map<MatrixInstruction, double>& rates) {
                                         profile[name] = Json::object();
                                         for (const auto& [instruction, rate] : rates)
                                             profile[name][enum_name(instruction)] = rate;
                                     }});
    return profile;
} catch (const Error& error) {
    fmt::print(stderr, "Warning: device {} has no profile: {}\n", index, error.what());
    return nullptr;
}

void print_json(const std::vector<FoundDevice>& devices) {
    Json list = Json::array();
    for (const FoundDevice& found : devices) {
        const DeviceInfo& device = found.info;
        const bool is_usable = found.refusal.empty();
        list.push_back({{"index", list.size()},
                        {"name", device.name},
                        {"kind", enum_name(device.kind)},
                        {"platform", device.platform},
                        {"driver", device.driver},
                        {"compute_units", device.compute_units},
                        {"memory_bytes", device.memory_bytes},
                        {"refusal", is_usable ? Json() : Json(found.refusal)},
                        {"profile", is_usable ? profile_of(list.size()) : Json()}});
    }
    fmt::print("{}\n", list.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_text(const std::vector<FoundDevice>& devices) {
    constexpr double gibibyte = 1 << 30;
    for (std::size_t index = 0; index < devices.size(); ++index) {
        const DeviceInfo& device = devices[index].info;
        fmt::print("{}: {}\n   {}, {} compute units, {:.1f} GiB; {}, driver {}\n", index, device.name,
                   enum_name(device.kind), device.compute_units,
                   static_cast<double>(device.memory_bytes) / gibibyte, device.platform, device.driver);
        if (!devices[index].refusal.empty()) fmt::print("   cannot be used: {}\n", devices[index].refusal);
    }
}

}  // namespace

void show_devices(bool as_json) {
    const std::vector<FoundDevice> devices = find_devices();
    if (devices.empty()) const Engine throws_what_to_install;
    if (as_json)
        print_json(devices);
    else
        print_text(devices);
}

}  // namespace clarion::cli
