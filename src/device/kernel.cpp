#include "device/kernel.hpp"

#include "device/calls.hpp"
#include "device/kernel_library.hpp"
#include "device/usm.hpp"

namespace clarion {

std::vector<BuiltKernel> build_kernels(const Device& device, const std::string& prelude,
                                       const std::vector<KernelCode>& kernels) {
    return device.kernels().get(prelude, kernels);
}

Kernel::Kernel(const BuiltKernel& built)
    : handle_(create<clReleaseKernel>("find a kernel's entry point", clCreateKernel, built.program.get(),
                                      built.entry_point.c_str())),
      items_(built.items),
      arguments_(query<cl_uint>(clGetKernelInfo, get(), CL_KERNEL_NUM_ARGS)) {}

void Kernel::set_buffer(std::size_t index, const DeviceBuffer& buffer) {
    if (arguments_.at(index).buffer.lock() == buffer.handle) return;
    cl_mem object = buffer.object();
    const auto set_pointer = buffer.usm ? buffer.usm->set_argument : clSetKernelArgSVMPointer;
    check(buffer.kind == MemoryKind::buffer ? clSetKernelArg(get(), index, sizeof(cl_mem), &object)
                                            : set_pointer(get(), index, buffer.address()),
          "set a kernel's memory");
    arguments_[index].buffer = buffer.handle;
}

void Kernel::set_number(std::size_t index, std::int64_t number) {
    if (arguments_.at(index).number == number) return;
    check(clSetKernelArg(get(), index, sizeof number, &number), "set a kernel's argument");
    arguments_[index].number = number;
}

}  // namespace clarion
