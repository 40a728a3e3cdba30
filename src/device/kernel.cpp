#include "device/kernel.hpp"

#include "device/calls.hpp"

namespace clarion {

Kernel::Kernel(const BuiltKernel& built)
    : handle_(create<clReleaseKernel>("create a kernel", clCreateKernel, built.program.get(),
                                      built.entry_point.c_str())),
      items_(built.items) {}

void Kernel::set_buffer(std::size_t index, const DeviceBuffer& buffer) {
    if (argument(index).buffer.lock() == buffer.handle) return;
    cl_mem memory = buffer.handle.get();
    check(clSetKernelArg(get(), index, sizeof(cl_mem), &memory), "set a kernel's buffer");
    argument(index).buffer = buffer.handle;
}

void Kernel::set_number(std::size_t index, std::int64_t number) {
    if (argument(index).number == number) return;
    check(clSetKernelArg(get(), index, sizeof number, &number), "set a kernel's argument");
    argument(index).number = number;
}

Kernel::Argument& Kernel::argument(std::size_t index) {
    if (index >= arguments_.size()) arguments_.resize(index + 1);
    return arguments_[index];
}

}  // namespace clarion
