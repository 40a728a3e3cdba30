#include "cli/commands.hpp"
#include "core/enum_names.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "inspect/self_test.hpp"
#include "runtime/engine.hpp"

#include <clarion/clarion.h>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace clarion::cli {
namespace {

using Json = nlohmann::ordered_json;

Json profile_of(const Engine& engine) {
    Json profile;
    DeviceProfile::fields(engine.impl()->profile(true),
                          Overloaded{[&](const char* name, const auto& value) { profile[name] = value; },
                                     [&](const char* name, const std::map<MatrixInstruction, double>& rates) {
                                         profile[name] = Json::object();
                                         for (const auto& [instruction, rate] : rates)
                                             profile[name][enum_name(instruction)] = rate;
                                     }});
    return profile;
}

/// Null, after a warning, for a device that cannot be opened or probed.
Json profile_of(std::size_t index) try {
    return profile_of(open_engine({.device = std::to_string(index)}));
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

void print_rates(const Profile& profile) {
    fmt::print("\nCeilings: {:.1f} GFLOP/s, {:.1f} GB/s\n", profile.operation_ceiling / 1e9,
               profile.bandwidth_ceiling / 1e9);
    for (const Profile::Launch& launch : profile.launches) {
        const double floor =
            std::max(launch.operations / profile.operation_ceiling, launch.bytes / profile.bandwidth_ceiling);
        fmt::print("{:<28}{:<24}{:>10.1f} us{:>6.0f}% of its ceiling\n", launch.node, launch.kernel,
                   launch.alone_seconds * 1e6, 100 * floor / launch.alone_seconds);
    }
}

}  // namespace

void test_device(const std::string& device) {
    // A warning means that the driver refused a kernel or failed a probe, though the result may be right.
    std::size_t faults = 0;
    const Engine engine({.device = device, .on_warning = [&](const std::string& message) {
                             ++faults;
                             fmt::print("FAULT  {}\n", message);
                         }});
    const DeviceInfo& info = engine.device();
    fmt::print("Clarion {} on {}\n{}, driver {}\n", clarion_version(), info.name, info.platform, info.driver);
    fmt::print("{}\n\n", profile_of(engine).dump());
    check_kernels(engine, [&](const KernelCheck& check) {
        fmt::print("{:<7}{:<21}{:<7}{:<9.1e}{}\n", check.fault.empty() ? "ok" : "FAULT", check.trial,
                   enum_name(check.precision), check.error, check.kernel);
        if (!check.fault.empty()) fmt::print("       {}\n", check.fault);
        faults += check.fault.empty() ? 0 : 1;
        std::fflush(stdout);  // Should the driver crash, the report shows how far it got.
    });
    if (faults > 0) fail(ErrorCode::device_failed, "the test of {} found {} faults", info.name, faults);
    print_rates(measure_kernels(engine));
    fmt::print("\nAll is right.\n");
}

void show_devices(bool as_json) {
    const std::vector<FoundDevice> devices = find_devices();
    if (devices.empty()) const Engine throws_what_to_install;
    if (as_json)
        print_json(devices);
    else
        print_text(devices);
}

}  // namespace clarion::cli
