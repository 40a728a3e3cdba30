#include "device/build.hpp"

#include "core/errors.hpp"
#include "device/assembler.hpp"
#include "device/calls.hpp"
#include "device/ptx.hpp"

#include <algorithm>

namespace clarion {
namespace {

ProgramHandle build(const Device& device, ProgramHandle program, const std::string& options) {
    const cl::Device target = device_of(device.id());
    const cl_int status = program->build(target, ("-w " + options).c_str());
    if (status == CL_SUCCESS) return program;
    if (status == CL_INVALID_BUILD_OPTIONS)
        fail(ErrorCode::build_failed, "the driver refused the compiler options '{}'", options);
    if (status != CL_BUILD_PROGRAM_FAILURE && status != CL_INVALID_BINARY) check(status, "build a program");
    std::string log = program->getBuildInfo<CL_PROGRAM_BUILD_LOG>(target);
    log.erase(log.find_last_not_of(" \n") + 1);
    throw Error(ErrorCode::build_failed, "the driver refused a kernel", {}, log);
}

ProgramHandle with_source(const Device& device, const std::string& source) {
    return create<cl::Program>("create a program", use(device.shared_context()), source, false);
}

/// Assembling PTX that is about to be edited or assembled here would waste a third of the build. So the build
/// is made to stop there, which leaves the PTX as the program's binary. Where it leaves none, an ordinary
/// build tells why.
std::string ptx_of(const Device& device, const std::string& source) {
    const ProgramHandle stopped = with_source(device, std::string(assembler_stop) + source);
    stopped->build(device_of(device.id()), "-w");
    const bool has_ptx = std::ranges::any_of(stopped->getInfo<CL_PROGRAM_BINARY_SIZES>(), std::identity());
    const std::vector<std::byte> binary =
        binary_of(has_ptx ? stopped : build(device, with_source(device, source), ""));
    return {reinterpret_cast<const char*>(binary.data()), binary.size()};
}

/// Null if the driver has no assembler to lend, or takes no machine code.
ProgramHandle build_assembled(const Device& device, const std::string& ptx) try {
    const auto code = assemble_for_hopper(ptx);
    return code ? build_from_binary(device, *code, "") : nullptr;
} catch (const Error&) {
    return {};
}

}  // namespace

ProgramHandle build_from_source(const Device& device, const std::string& prelude, const Batch& batch) {
    const KernelCode& first = *batch.front();
    std::string source = first.stands_alone ? "" : prelude;
    for (const KernelCode* kernel : batch) source += kernel->text;
    const bool assembles = device.profile().has(MatrixInstruction::wgmma) && !first.stands_alone;
    if (!assembles &&
        std::ranges::none_of(batch, [](const KernelCode* kernel) { return needs_ptx_edits(*kernel); }))
        return build(device, with_source(device, source), first.options);

    const std::string ptx = edit_ptx(ptx_of(device, source), batch);
    if (ProgramHandle program = assembles ? build_assembled(device, ptx) : nullptr) return program;
    return build_from_binary(device, std::as_bytes(std::span(ptx)), first.options);
}

ProgramHandle build_from_binary(const Device& device, std::span<const std::byte> binary,
                                const std::string& options) {
    const auto* const bytes = reinterpret_cast<const unsigned char*>(binary.data());
    cl::Program::Binaries binaries;
    binaries.emplace_back(bytes, bytes + binary.size());
    return build(device,
                 create<cl::Program>("load a program", use(device.shared_context()),
                                     std::vector{device_of(device.id())}, binaries, nullptr),
                 options);
}

std::vector<std::byte> binary_of(const ProgramHandle& program) {
    // The answer has a place for each device of a shared context, though only one was built for.
    const auto binaries = query<CL_PROGRAM_BINARIES>(use(program));
    const auto built = std::ranges::max_element(binaries, {}, std::ranges::size);
    if (built == binaries.end()) fail(ErrorCode::device_failed, "OpenCL failed to give a program's binary");
    const auto bytes = std::as_bytes(std::span(*built));
    return {bytes.begin(), bytes.end()};
}

}  // namespace clarion
