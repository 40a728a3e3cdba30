#include "device/kernel.hpp"

#include "core/errors.hpp"
#include "device/calls.hpp"
#include "device/kernel_library.hpp"
#include "device/usm.hpp"

namespace clarion {
namespace {

/// A kernel that needs many registers can have a lower limit than its device.
void require_launchable(const Device& device, const BuiltKernel& built) {
    const Kernel kernel(built);
    const auto limit = [&]<typename Answer>(cl_kernel_work_group_info name, Answer answer) {
        check(kernel.handle()->getWorkGroupInfo(device_of(device.id()), name, &answer), "answer a query");
        return answer;
    };
    const std::size_t items = limit(CL_KERNEL_WORK_GROUP_SIZE, std::size_t{});
    if (built.items > items) {
        RefusedKernel refusal(built.entry_point,
                              fmt::format("the driver allows it {} work-items, not {}", items, built.items));
        refusal.most_items = items;
        throw refusal;
    }
    const cl_ulong bytes = limit(CL_KERNEL_LOCAL_MEM_SIZE, cl_ulong{});
    if (bytes > device.profile().local_bytes)
        throw RefusedKernel(built.entry_point,
                            fmt::format("it needs {} bytes of local memory, and the device has {}", bytes,
                                        device.profile().local_bytes));
}

}  // namespace

std::vector<BuiltKernel> build_kernels(const Device& device, const std::string& prelude,
                                       const std::vector<KernelCode>& kernels, Priority priority) {
    std::vector<BuiltKernel> built = device.kernels().get(prelude, kernels, priority);
    // NVIDIA's cards launch more than they report.
    if (!device.profile().has(MatrixInstruction::mma_sync))
        for (const BuiltKernel& kernel : built) require_launchable(device, kernel);
    return built;
}

Kernel::Kernel(const BuiltKernel& built)
    : handle_(
          create<cl::Kernel>("find a kernel's entry point", use(built.program), built.entry_point.c_str())),
      items_(built.items),
      arguments_(query<CL_KERNEL_NUM_ARGS>(*handle_)) {}

void Kernel::set_buffer(std::size_t index, const DeviceBuffer& buffer) {
    if (arguments_.at(index).buffer.lock() == buffer.handle) return;
    cl::Kernel& kernel = use(handle_);
    cl_mem object = buffer.object();
    const auto set_pointer = buffer.usm ? buffer.usm->set_argument : clSetKernelArgSVMPointer;
    check(buffer.kind == MemoryKind::buffer ? kernel.setArg(index, sizeof(cl_mem), &object)
                                            : set_pointer(kernel(), index, buffer.address()),
          "set a kernel's memory");
    arguments_[index].buffer = buffer.handle;
}

void Kernel::set_image(std::size_t index, const DeviceImage& image) {
    set_buffer(index, {.handle = {image.handle, image.handle->get()}});
}

void Kernel::set_number(std::size_t index, std::int64_t number) {
    if (arguments_.at(index).number == number) return;
    check(use(handle_).setArg(index, number), "set a kernel's argument");
    arguments_[index].number = number;
}

}  // namespace clarion
