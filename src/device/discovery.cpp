#include "device/discovery.hpp"

#include "core/environment.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "device/calls.hpp"
#include "device/compiler_probe.hpp"
#include "device/profiles.hpp"
#include "device/usm.hpp"

#include <array>
#include <charconv>
#include <mutex>

namespace clarion {
namespace {

/// A device that does not know the question has none of what it asks for.
bool has_capability(const cl::Device& device, cl_device_info name) {
    cl_bitfield capabilities = 0;
    return device.getInfo(name, &capabilities) == CL_SUCCESS && capabilities != 0;
}

std::vector<MemoryKind> memory_kinds(const cl::Device& device, bool has_usm) {
    std::vector kinds{MemoryKind::buffer};
    if (has_capability(device, CL_DEVICE_SVM_CAPABILITIES)) kinds.push_back(MemoryKind::svm);
    for (const auto& [kind, name] :
         {std::pair(MemoryKind::host_usm, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL),
          std::pair(MemoryKind::shared_usm, CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL),
          std::pair(MemoryKind::device_usm, CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL)})
        if (has_usm && has_capability(device, name)) kinds.push_back(kind);
    return kinds;
}

/// Work-groups have one axis, which can have a lower limit than a whole group.
std::int64_t most_items(const cl::Device& device) {
    return std::min(query<CL_DEVICE_MAX_WORK_ITEM_SIZES>(device).at(0),
                    query<CL_DEVICE_MAX_WORK_GROUP_SIZE>(device));
}

/// PoCL passes inline assembly on to the host's processor, which vouches for the instruction itself.
bool takes_vnni([[maybe_unused]] const cl::Device& device) {
#ifdef __x86_64__
    const cl::Platform platform(query<CL_DEVICE_PLATFORM>(device));
    return query<CL_PLATFORM_NAME>(platform) == "Portable Computing Language" &&
           __builtin_cpu_supports("avx512vnni");
#else
    return false;
#endif
}

std::int64_t nvidia_ceiling() {
    const std::string text = Environment::read().nvidia_capability;
    std::int64_t ceiling = INT64_MAX;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), ceiling);
    require(text.empty() || (error == std::errc() && *end == 0 && ceiling >= 30),
            "CLARION_NVIDIA_CAPABILITY is ten times a compute capability, such as 86, not '{}'", text);
    return ceiling;
}

DeviceProfile read_profile(const cl::Device& device, bool is_cpu, std::string_view extensions) {
    const auto has = [&](std::string_view extension) {
        return extensions.find(extension) != std::string_view::npos;
    };
    const auto bytes = [&](cl_device_info name) {
        return static_cast<std::int64_t>(query<cl_ulong>(device, name));
    };
    DeviceProfile profile{.is_cpu = is_cpu,
                          .compute_units = query<CL_DEVICE_MAX_COMPUTE_UNITS>(device),
                          .max_items = most_items(device),
                          .local_bytes = bytes(CL_DEVICE_LOCAL_MEM_SIZE),
                          .max_allocation = bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                          .vector_width = query<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>(device),
                          .has_f64 = has_capability(device, CL_DEVICE_DOUBLE_FP_CONFIG),
                          .has_f16 = has("cl_khr_fp16")};
    // A CPU's driver tells the clock of the moment, which would make each process choose other kernels.
    if (is_cpu)
        assume_cpu_rates(profile);
    else if (const cl_uint megahertz = query<CL_DEVICE_MAX_CLOCK_FREQUENCY>(device); megahertz > 0)
        profile.cycles_per_second = megahertz * 1e6;

    if (has("cl_intel_required_subgroup_size"))
        for (const std::size_t size :
             query<std::vector<std::size_t>>(device, CL_DEVICE_SUB_GROUP_SIZES_INTEL))
            profile.sub_group_sizes.push_back(size);
    if (!is_cpu && contains(profile.sub_group_sizes, 16)) profile.item_sums = intel_item_sums;
    if (has("cl_intel_subgroup_matrix_multiply_accumulate") && !is_cpu) add_intel_matrix_unit(profile);
    profile.has_shuffles = has("cl_intel_subgroups") && contains(profile.sub_group_sizes, 16);
    profile.has_vnni = is_cpu && profile.vector_width == 16 && takes_vnni(device);
    if (has("cl_amd_device_attribute_query") && !is_cpu) {
        profile.sub_group_sizes = {query<cl_uint>(device, CL_DEVICE_WAVEFRONT_WIDTH_AMD)};
        profile.has_shuffles = true;
        add_amd_matrix_unit(profile, query<CL_DEVICE_NAME>(device));
    }
    if (has("cl_nv_device_attribute_query")) {
        profile.sub_group_sizes = {query<cl_uint>(device, CL_DEVICE_WARP_SIZE_NV)};
        add_nvidia_features(profile,
                            query<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) * 10 +
                                query<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV),
                            nvidia_ceiling());
    }
    return profile;
}

std::string refusal_of(const cl::Device& device, const cl::Platform& platform) {
    // The answer has the form "OpenCL <major>.<minor> <the vendor's own words>".
    const std::string version = query<CL_DEVICE_VERSION>(device);
    for (const std::string_view old : {"OpenCL 1.0", "OpenCL 1.1"})
        if (version.starts_with(old)) return fmt::format("it has {}, and Clarion needs 1.2 or later", old);
    if (query<CL_DEVICE_AVAILABLE>(device) == CL_FALSE) return "its driver says that it is not available";
    if (query<CL_DEVICE_COMPILER_AVAILABLE>(device) == CL_FALSE) return "its driver has no compiler";
    if (query<CL_PLATFORM_NAME>(platform) == "rusticl" && !returns_structs_rightly(device()))
        return "its compiler gets functions that return a struct wrong, as that of Mesa 25.0 does. Install "
               "the vendor's own driver or, for the CPU, PoCL";
    return {};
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
    const bool is_usable = device.refusal.empty();
    const bool is_discrete =
        is_usable && query<CL_DEVICE_HOST_UNIFIED_MEMORY>(device_of(device.id)) == CL_FALSE;
    return std::tuple(is_usable, device.info.kind == DeviceKind::gpu, device.info.kind == DeviceKind::cpu,
                      is_discrete, device.info.compute_units);
}

}  // namespace

FoundDevice describe_device(cl_device_id id) {
    const cl::Device device = device_of(id);
    const cl::Platform platform(query<CL_DEVICE_PLATFORM>(device));
    const cl_device_type type = query<CL_DEVICE_TYPE>(device);
    const bool is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
    const bool is_cpu = !is_gpu && (type & CL_DEVICE_TYPE_CPU) != 0;

    FoundDevice found{.id = id, .refusal = refusal_of(device, platform)};
    found.info = {.name = query<CL_DEVICE_NAME>(device),
                  .platform = query<CL_PLATFORM_NAME>(platform),
                  .driver = query<CL_DRIVER_VERSION>(device),
                  .kind = is_gpu   ? DeviceKind::gpu
                          : is_cpu ? DeviceKind::cpu
                                   : DeviceKind::other,
                  .compute_units = query<CL_DEVICE_MAX_COMPUTE_UNITS>(device),
                  .memory_bytes = static_cast<std::int64_t>(query<CL_DEVICE_GLOBAL_MEM_SIZE>(device))};
    if (!found.refusal.empty()) return found;

    const std::string extensions = query<CL_DEVICE_EXTENSIONS>(device);
    found.profile = read_profile(device, is_cpu, extensions);
    if (extensions.find("cl_intel_unified_shared_memory") != std::string::npos)
        found.usm = find_usm_calls(platform());
    found.info.memory_kinds = memory_kinds(device, found.usm != nullptr);
    found.identity =
        join(std::array{found.info.name, found.info.platform, found.info.driver,
                        query<CL_PLATFORM_VERSION>(platform), query<CL_DEVICE_VERSION>(device), extensions},
             "\n");
    return found;
}

std::vector<FoundDevice> find_devices() {
    require_unforked();
    // Some loaders and drivers start up unsafely when several threads ask at once.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    // Loaders and platforms report "none" as an error, which leaves their list empty.
    std::vector<cl::Platform> platforms;
    cl::Platform::get(&platforms);
    std::vector<FoundDevice> found;
    for (const cl::Platform& platform : platforms) {
        std::vector<cl::Device> devices;
        platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
        for (const cl::Device& device : devices) found.push_back(describe_device(device()));
    }
    return found;
}

FoundDevice choose_device(std::string wish) {
    const std::vector<FoundDevice> devices = find_devices();
    if (devices.empty())
        fail(ErrorCode::no_device,
             "no OpenCL device was found. Install your GPU's OpenCL driver or, to run on the "
             "CPU, PoCL, and the loader libOpenCL.so.1 (on Debian or Ubuntu: apt install pocl-opencl-icd "
             "ocl-icd-libopencl1)");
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
