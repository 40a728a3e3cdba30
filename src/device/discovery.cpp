#include "device/discovery.hpp"

#include "core/environment.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "device/calls.hpp"
#include "device/usm.hpp"

#include <array>
#include <mutex>

namespace clarion {
namespace {

void add_nvidia_facts(cl_device_id id, DeviceFacts& facts) {
    constexpr cl_device_info compute_capability_major = 0x4000;
    constexpr cl_device_info compute_capability_minor = 0x4001;
    const cl_uint capability = query<cl_uint>(clGetDeviceInfo, id, compute_capability_major) * 10 +
                               query<cl_uint>(clGetDeviceInfo, id, compute_capability_minor);
    if (capability < 80) return;
    // Only Hopper has wgmma, and only there has a kernel been seen to get more local memory than is reported.
    facts.tensor_cores = capability == 90 ? TensorCores::wgmma : TensorCores::mma_sync;
    facts.unit_local_bytes = capability == 90 ? 228 << 10 : facts.local_bytes;
}

/// A device that does not know the question has none of what it asks for.
bool has_capability(cl_device_id id, cl_device_info name) {
    cl_bitfield capabilities = 0;
    return clGetDeviceInfo(id, name, sizeof capabilities, &capabilities, nullptr) == CL_SUCCESS &&
           capabilities != 0;
}

std::vector<MemoryKind> memory_kinds(const FoundDevice& device) {
    std::vector kinds{MemoryKind::buffer};
    if (has_capability(device.id, CL_DEVICE_SVM_CAPABILITIES)) kinds.push_back(MemoryKind::svm);
    for (const auto& [kind, name] :
         {std::pair(MemoryKind::host_usm, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL),
          std::pair(MemoryKind::shared_usm, CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL),
          std::pair(MemoryKind::device_usm, CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL)})
        if (device.usm && has_capability(device.id, name)) kinds.push_back(kind);
    return kinds;
}

/// Work-groups have one axis, which can have a lower limit than a whole group.
std::int64_t most_items(cl_device_id id) {
    std::vector<std::size_t> axes(query<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
    check(clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, std::span(axes).size_bytes(), axes.data(),
                          nullptr),
          "answer a query");
    return std::min(axes.at(0), query<std::size_t>(clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_GROUP_SIZE));
}

std::string lower_case(std::string text) {
    for (char& letter : text)
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    return text;
}

bool matches(const DeviceInfo& device, std::size_t index, const std::string& wish) {
    if (wish == "gpu") return device.kind == DeviceKind::gpu;
    if (wish == "cpu") return device.kind == DeviceKind::cpu;
    // "1080" is more likely a card than the 1081st device.
    if (wish.size() <= 2 && !wish.empty() && wish.find_first_not_of("0123456789") == std::string::npos)
        return std::stoul(wish) == index;
    return lower_case(device.name + "\n" + device.platform).find(wish) != std::string::npos;
}

/// A card with memory of its own beats one that shares the host's, whatever their compute units.
auto merit(const FoundDevice& device) {
    const bool is_discrete =
        query<cl_bool>(clGetDeviceInfo, device.id, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_FALSE;
    return std::tuple(device.info.kind == DeviceKind::gpu, device.info.kind == DeviceKind::cpu, is_discrete,
                      device.info.compute_units);
}

}  // namespace

FoundDevice describe_device(cl_device_id id) {
    auto* const platform = query<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM);
    const auto type = query<cl_device_type>(clGetDeviceInfo, id, CL_DEVICE_TYPE);
    const bool is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
    const bool is_cpu = !is_gpu && (type & CL_DEVICE_TYPE_CPU) != 0;
    const auto bytes = [&](cl_device_info name) {
        return static_cast<std::int64_t>(query<cl_ulong>(clGetDeviceInfo, id, name));
    };

    FoundDevice device{id};
    device.info = {.name = query<std::string>(clGetDeviceInfo, id, CL_DEVICE_NAME),
                   .platform = query<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_NAME),
                   .driver = query<std::string>(clGetDeviceInfo, id, CL_DRIVER_VERSION),
                   .kind = is_gpu   ? DeviceKind::gpu
                           : is_cpu ? DeviceKind::cpu
                                    : DeviceKind::other,
                   .compute_units = query<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS),
                   .memory_bytes = bytes(CL_DEVICE_GLOBAL_MEM_SIZE)};
    device.facts = {.is_cpu = is_cpu,
                    .compute_units = device.info.compute_units,
                    .max_items = most_items(id),
                    .local_bytes = bytes(CL_DEVICE_LOCAL_MEM_SIZE),
                    .max_allocation = bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                    .vector_width = query<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT),
                    .has_f64 = has_capability(id, CL_DEVICE_DOUBLE_FP_CONFIG)};
    const auto extensions = query<std::string>(clGetDeviceInfo, id, CL_DEVICE_EXTENSIONS);
    if (extensions.find("cl_nv_device_attribute_query") != std::string::npos)
        add_nvidia_facts(id, device.facts);
    if (extensions.find("cl_intel_unified_shared_memory") != std::string::npos)
        device.usm = find_usm_calls(platform);
    device.info.memory_kinds = memory_kinds(device);
    device.identity = join(std::array{device.info.name, device.info.platform, device.info.driver,
                                      query<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_VERSION),
                                      query<std::string>(clGetDeviceInfo, id, CL_DEVICE_VERSION), extensions},
                           "\n");
    return device;
}

std::vector<FoundDevice> find_devices() {
    // Some loaders and drivers start up unsafely when several threads ask at once.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    std::vector<FoundDevice> devices;
    for (cl_platform_id platform : list<cl_platform_id>(clGetPlatformIDs))
        for (cl_device_id id : list<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL))
            devices.push_back(describe_device(id));
    return devices;
}

FoundDevice choose_device(std::string wish) {
    const std::vector<FoundDevice> devices = find_devices();
    if (devices.empty())
        fail(ErrorCode::no_device,
             "no OpenCL device was found. Install your GPU's OpenCL driver or, to run on the "
             "CPU, PoCL (on Debian or Ubuntu: apt install pocl-opencl-icd)");
    if (wish.empty()) wish = Environment::read().device;

    std::vector<FoundDevice> matching;
    std::vector<std::string> names;
    for (const FoundDevice& device : devices) {
        if (matches(device.info, names.size(), lower_case(wish))) matching.push_back(device);
        names.push_back(fmt::format("{}: {}", names.size(), device.info.name));
    }
    if (matching.empty())
        fail(ErrorCode::no_device, "no OpenCL device matches '{}'; there are {}", wish, join(names));
    return *std::ranges::max_element(matching, {}, merit);
}

}  // namespace clarion
