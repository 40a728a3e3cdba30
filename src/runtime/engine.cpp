#include "runtime/engine.hpp"

#include "core/errors.hpp"
#include "core/shape.hpp"
#include "device/profiles.hpp"
#include "runtime/fault_watch.hpp"
#include "runtime/local_memory_probe.hpp"
#include "runtime/rate_probe.hpp"
#include "runtime/vendor_probe.hpp"

#include <algorithm>

namespace clarion {

std::int64_t memory_bytes(const TensorType& type) {
    const auto is_size = [](const Dimension& size) { return size.is_constant() && size.value() >= 0; };
    require(std::ranges::all_of(type.shape, is_size), "memory needs a constant shape, not {}", type.shape);
    require(type.shape.size() <= max_rank, "the rank of {} is above the limit of {}", type.shape, max_rank);
    return byte_count(type).value();
}

void require_length(const TensorType& type, std::span<const std::byte> bytes) {
    const std::int64_t length = memory_bytes(type);
    require(bytes.size() == length, "{} takes {} bytes, not {}", type, length, bytes.size());
}

void WatchedRun::check() const {
    if (watch) watch->check(number);
}

Memory Engine::Impl::allocate(const TensorType& type, MemoryKind kind) {
    const DeviceBuffer buffer = device.allocate(memory_bytes(type), kind);
    return Memory(std::make_shared<Memory::Impl>(Memory::Impl{shared_from_this(), type, buffer}));
}

const DeviceProfile& Engine::Impl::profile(bool with_vendor_features) {
    std::call_once(rates_probed_, [&] {
        vendor_profile_ = probe_rates(device, options);
        if (const std::int64_t claim = largest_local_claim(vendor_profile_);
            claim > vendor_profile_.local_bytes && grants_local_bytes(device, options, claim))
            vendor_profile_.local_bytes = claim;
        portable_profile_ = vendor_profile_;
        portable_profile_.drop_vendor_features();
    });
    if (!with_vendor_features) return portable_profile_;
    std::call_once(vendor_probed_,
                   [&] { vendor_profile_ = probe_vendor_features(shared_from_this(), vendor_profile_); });
    return vendor_profile_;
}

}  // namespace clarion
