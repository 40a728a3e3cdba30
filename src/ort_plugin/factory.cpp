// The library's entry points, and the list of devices that it offers.

#include "core/utility.hpp"
#include "ort_plugin/provider.hpp"

#include <sstream>

namespace clarion::ort {
namespace {

using Metadata = std::unordered_map<std::string, std::string>;

Release release_of(const OrtApiBase& base) {
    Release release;
    char point = 0;
    std::istringstream(base.GetVersionString()) >> release.first >> point >> release.second;
    return release;
}

class Factory : public OrtEpFactory {
public:
    explicit Factory(Release release)
        : OrtEpFactory{ORT_API_VERSION}, release_(release), devices_(find_devices()) {
        for (std::size_t index = 0; index < devices_.size(); ++index) tensors_.emplace_back(index);
        GetName = [](const OrtEpFactory*) noexcept { return provider_name; };
        GetVendor = [](const OrtEpFactory*) noexcept { return "Clarion"; };
        GetVendorId = [](const OrtEpFactory*) noexcept { return std::uint32_t{0}; };
        GetVersion = [](const OrtEpFactory*) noexcept { return CLARION_VERSION; };
        IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
        GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const*, std::size_t,
                                 OrtEpDevice** offers, std::size_t most, std::size_t* count) noexcept {
            return guarded([&] { *count = static_cast<Factory*>(self)->offer({offers, most}); });
        };
        CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const*,
                      const OrtKeyValuePairs* const* metadata, std::size_t, const OrtSessionOptions* session,
                      const OrtLogger* logger, OrtEp** provider) noexcept {
            return guarded([&] {
                *provider = static_cast<Factory*>(self)->create(Ort::ConstKeyValuePairs(metadata[0]), session,
                                                                logger);
            });
        };
        ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); };
        CreateAllocator = [](OrtEpFactory* self, const OrtMemoryInfo* info, const OrtKeyValuePairs*,
                             OrtAllocator** allocator) noexcept {
            return guarded([&] {
                *allocator =
                    &static_cast<Factory*>(self)->tensors_.at(Ort::ConstMemoryInfo(info).GetDeviceId());
            });
        };
        ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
        CreateDataTransfer = [](OrtEpFactory* self, OrtDataTransferImpl** transfer) noexcept {
            return guarded([&] {
                std::vector<DeviceTensors*> all;
                for (DeviceTensors& each : static_cast<Factory*>(self)->tensors_) all.push_back(&each);
                *transfer = DeviceTensors::create_transfer(all);
            });
        };
    }

private:
    /// Lists each usable device for host tensors, the default one first, and then each again for device
    /// tensors.
    std::size_t offer(std::span<OrtEpDevice*> offers) {
        std::vector<std::size_t> order;
        for (std::size_t index = 0; index < devices_.size(); ++index)
            if (devices_[index].refusal.empty()) order.push_back(index);
        if (order.empty()) return 0;
        const auto* const usual = choose_device("").id;
        std::ranges::stable_partition(order, [&](std::size_t index) { return devices_[index].id == usual; });

        std::size_t count = 0;
        for (const bool keeps_tensors : {false, true})
            for (const std::size_t index : order)
                if (count < offers.size()) offers[count++] = describe(index, keeps_tensors);
        return count;
    }

    OrtEpDevice* describe(std::size_t index, bool keeps_tensors) {
        const OrtEpApi& api = Ort::GetEpApi();
        const DeviceInfo& info = devices_[index].info;
        // ONNX Runtime's own list of hardware need not have the device, and cannot be matched with OpenCL's.
        OrtHardwareDevice* hardware = nullptr;
        const auto type =
            info.kind == DeviceKind::cpu ? OrtHardwareDeviceType_CPU : OrtHardwareDeviceType_GPU;
        Ort::ThrowOnError(
            api.CreateHardwareDevice(type, 0, index, info.platform.c_str(), nullptr, &hardware));
        hardware_.emplace_back(hardware, api.ReleaseHardwareDevice);

        const Ort::KeyValuePairs metadata(Metadata{{"index", std::to_string(index)},
                                                   {"name", info.name},
                                                   {"tensors", keeps_tensors ? "device" : "host"}});
        OrtEpDevice* offer = nullptr;
        Ort::ThrowOnError(api.CreateEpDevice(this, hardware, metadata, nullptr, &offer));
        if (keeps_tensors) Ort::ThrowOnError(api.EpDevice_AddAllocatorInfo(offer, tensors_[index].info()));
        return offer;
    }

    /// Of several devices that a session selects, it takes the first.
    Provider* create(Ort::ConstKeyValuePairs metadata, const OrtSessionOptions* session,
                     const OrtLogger* logger) {
        const std::string index = metadata.GetValue("index");
        const bool keeps_tensors = metadata.GetValue("tensors") == std::string_view("device");
        return new Provider(session, logger, release_, index,
                            keeps_tensors ? &tensors_[std::stoul(index)] : nullptr);
    }

    Release release_;
    std::vector<FoundDevice> devices_;
    std::deque<DeviceTensors> tensors_;
    std::vector<std::shared_ptr<OrtHardwareDevice>> hardware_;
};

}  // namespace
}  // namespace clarion::ort

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks for these names.
extern "C" CLARION_API OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                                    const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                                    std::size_t /*most*/, std::size_t* count) {
    const OrtApi* const api = base->GetApi(ORT_API_VERSION);
    if (api == nullptr)
        return base->GetApi(1)->CreateStatus(ORT_FAIL,
                                             "Clarion's provider was built for a newer ONNX Runtime");
    Ort::InitApi(api);
    return clarion::ort::guarded([&] {
        factories[0] = new clarion::ort::Factory(clarion::ort::release_of(*base));
        *count = 1;
    });
}

extern "C" CLARION_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
    delete static_cast<clarion::ort::Factory*>(factory);
    return nullptr;
}
// NOLINTEND(readability-identifier-naming)
