#pragma once

#include "core/kernel_code.hpp"
#include "device/device.hpp"

namespace clarion {

/// A kernel that the driver has built. Immutable, and shared between threads.
struct BuiltKernel {
    ProgramHandle program;
    std::string entry_point;
    std::int64_t items = 1;
};

/// Builds kernels in a few programs at once, each of which starts with `prelude`.
std::vector<BuiltKernel> build_kernels(const Device& device, const std::string& prelude,
                                       const std::vector<KernelCode>& kernels);

/// A built kernel with arguments of its own, for one thread at a time.
class Kernel {
public:
    explicit Kernel(const BuiltKernel& built);

    /// Both do nothing if the argument has that value already.
    void set_buffer(std::size_t index, const DeviceBuffer& buffer);
    void set_number(std::size_t index, std::int64_t number);

    std::int64_t items() const { return items_; }
    _cl_kernel* get() const { return handle_.get(); }

private:
    struct Argument {
        /// Weak, so that it keeps no memory and yet is never taken for a new buffer at the same address.
        std::weak_ptr<_cl_mem> buffer;
        std::optional<std::int64_t> number;
    };
    Argument& argument(std::size_t index);

    KernelHandle handle_;
    std::int64_t items_;
    std::vector<Argument> arguments_;
};

}  // namespace clarion
