#include "core/errors.hpp"
#include "core/utility.hpp"
#include "device/calls.hpp"
#include "device/kernel.hpp"
#include "device/ptx.hpp"

#include <future>
#include <thread>

namespace clarion {
namespace {

using Batch = std::vector<const KernelCode*>;

/// Each program has a fixed cost of about three small kernels.
constexpr std::size_t smallest_batch = 6;

ProgramHandle build(const Device& device, ProgramHandle program) {
    cl_device_id id = device.id();
    device.count_build();
    const cl_int status = clBuildProgram(program.get(), 1, &id, "-w", nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BINARY) {
        const auto log = query<std::string>(clGetProgramBuildInfo, program.get(), id, CL_PROGRAM_BUILD_LOG);
        throw Error(ErrorCode::build_failed, "the driver refused a kernel: " + log.substr(0, 400), {}, log);
    }
    check(status, "build a program");
    return program;
}

ProgramHandle from_source(const Device& device, const std::string& source) {
    const char* text = source.c_str();
    return build(device, create<clReleaseProgram>("create a program", clCreateProgramWithSource,
                                                  device.context(), 1, &text, nullptr));
}

ProgramHandle from_binary(const Device& device, const std::string& binary) {
    cl_device_id id = device.id();
    const std::size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    return build(device, create<clReleaseProgram>("load a program", clCreateProgramWithBinary,
                                                  device.context(), 1, &id, &size, &bytes, nullptr));
}

std::string binary_of(const ProgramHandle& program) {
    std::string binary(query<std::size_t>(clGetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES), '\0');
    char* bytes = binary.data();
    check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof(char*), &bytes, nullptr),
          "give a program's binary");
    return binary;
}

ProgramHandle build_batch(const Device& device, std::string source, const Batch& batch) {
    for (const KernelCode* kernel : batch) source += kernel->text;
    const ProgramHandle program = from_source(device, source);
    if (std::ranges::none_of(batch, [](const KernelCode* kernel) { return needs_ptx_edits(*kernel); }))
        return program;
    return from_binary(device, edit_ptx(binary_of(program), batch));
}

}  // namespace

std::vector<BuiltKernel> build_kernels(const Device& device, const std::string& prelude,
                                       const std::vector<KernelCode>& kernels) {
    if (kernels.empty()) return {};
    const std::size_t threads = std::max(std::thread::hardware_concurrency(), 1U);
    std::vector<Batch> batches(std::clamp<std::size_t>(kernels.size() / smallest_batch, 1, threads));
    for (std::size_t index = 0; index < kernels.size(); ++index)
        batches[index % batches.size()].push_back(&kernels[index]);

    std::vector<std::shared_future<ProgramHandle>> programs = map(batches, [&](const Batch& batch) {
        return std::async(std::launch::async, [&] { return build_batch(device, prelude, batch); }).share();
    });
    std::vector<BuiltKernel> built;
    for (const KernelCode& kernel : kernels)
        built.push_back({programs[built.size() % programs.size()].get(), kernel.entry_point, kernel.items});
    return built;
}

}  // namespace clarion
