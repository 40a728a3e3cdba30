#include "device/device.hpp"

#include "core/environment.hpp"
#include "core/errors.hpp"
#include "device/calls.hpp"
#include "device/kernel_library.hpp"
#include "device/pinned_pool.hpp"

namespace clarion {
namespace {

std::filesystem::path find_cache_folder(const EngineOptions& options) {
    if (!options.cache_folder.empty()) return options.cache_folder;
    const Environment environment = Environment::read();
    if (!environment.cache_folder.empty()) return environment.cache_folder;
    if (environment.user_cache_folder.empty()) return {};
    return std::filesystem::path(environment.user_cache_folder) / "clarion";
}

FoundDevice usable(FoundDevice device) {
    if (!device.refusal.empty())
        fail(ErrorCode::no_device, "{} cannot be used: {}", device.info.name, device.refusal);
    return device;
}

}  // namespace

struct Device::Accounts {
    void add_bytes(std::int64_t bytes) {
        const std::scoped_lock lock(mutex);
        totals.allocated_bytes += bytes;
        totals.peak_bytes = std::max(totals.peak_bytes, totals.allocated_bytes);
    }

    std::mutex mutex;
    EngineStatistics totals;
};

Device::Device(FoundDevice found, const EngineOptions& options, ContextHandle context)
    : found_(usable(std::move(found))),
      kind_(options.memory),
      cache_folder_(find_cache_folder(options)),
      context_(context ? std::move(context)
                       : create<cl::Context>("create a context", device_of(id()), nullptr, nullptr, nullptr)),
      accounts_(std::make_shared<Accounts>()),
      pinned_(std::make_shared<PinnedPool>()),
      kernels_(std::make_unique<KernelLibrary>(*this, options)) {
    require_kind(kind_);
}

Device::~Device() {
    for (const Kept& kept : kept_) kept.event.wait_quietly();
}

cl_context Device::context() const { return use(context_).get(); }

void Device::keep_until(const DeviceEvent& event, std::vector<DeviceBuffer> memory) const {
    if (is_forked()) return;  // Destructors call this.
    {
        const std::scoped_lock lock(kept_mutex_);
        kept_.push_back({event, std::move(memory)});
    }
    release_finished();
}

EngineStatistics Device::statistics() const {
    release_finished();
    const std::scoped_lock lock(accounts_->mutex);
    EngineStatistics totals = accounts_->totals;
    totals.builds = kernels_->builds();
    totals.cached_builds = kernels_->cached_builds();
    return totals;
}

std::shared_ptr<void> Device::counted(std::shared_ptr<void> memory, std::int64_t bytes) const {
    accounts_->add_bytes(bytes);
    void* const address = memory.get();
    return {address, [accounts = accounts_, memory = std::move(memory), bytes](void*) mutable {
                memory.reset();  // A weak pointer would keep this function, and so the memory.
                if (!is_forked()) accounts->add_bytes(-bytes);
            }};
}

void Device::release_finished() const {
    require_unforked();
    const std::scoped_lock lock(kept_mutex_);
    std::erase_if(kept_, [](const Kept& kept) { return kept.event.has_ended(); });
}

}  // namespace clarion
