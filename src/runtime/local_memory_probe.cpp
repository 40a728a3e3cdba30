#include "runtime/local_memory_probe.hpp"

#include "core/checksum.hpp"
#include "core/errors.hpp"
#include "device/disk_cache.hpp"
#include "device/queue.hpp"
#include "kernel_selector/occupancy.hpp"
#include "kernel_selector/tool_kernels.hpp"

namespace clarion {
namespace {

/// A driver may refuse the kernel when it builds it, or only when it launches it.
bool keeps_all_words(const Device& device, std::int64_t words) try {
    const Device twin(device.found(), {.cache_bytes = 0}, device.shared_context());
    Kernel kernel(build_kernels(twin, "", {local_memory_kernel(usual_items(twin.profile()), words)}).front());
    std::int32_t kept = 0;
    const DeviceBuffer count = twin.allocate(sizeof kept);
    const Queue queue(twin);
    queue.fill(count, std::byte{0});
    kernel.set_buffer(0, count);
    queue.launch(kernel, 1);
    queue.read(count, 0, std::as_writable_bytes(std::span(&kept, 1)));
    return kept == words;
} catch (const Error&) {
    return false;
}

}  // namespace

bool grants_local_bytes(const Device& device, const EngineOptions& options, std::int64_t bytes) {
    const DiskCache cache(device.cache_folder(), options.cache_bytes);
    const std::string key = fingerprint(fmt::format("{} local bytes on {}", bytes, device.found().identity));
    if (const auto kept = cache.find(key); kept && kept->size() == 1) return kept->front() == std::byte{1};
    const bool is_granted = keeps_all_words(device, bytes / 4);
    cache.store(key, std::as_bytes(std::span(&is_granted, 1)));
    return is_granted;
}

}  // namespace clarion
