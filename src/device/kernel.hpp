#pragma once

#include "core/kernel_code.hpp"
#include "device/device.hpp"

#include <clarion/error.hpp>

namespace clarion {

/// A kernel that the driver has built. Immutable, and shared between threads.
struct BuiltKernel {
    ProgramHandle program;
    std::string entry_point;
    std::int64_t items = 1;
};

/// The error for a kernel that the driver cannot build, or could not launch.
struct RefusedKernel : Error {
    RefusedKernel(const std::string& name, const std::string& reason, const std::string& build_log = {})
        : Error(ErrorCode::build_failed, name + ": " + reason, {}, build_log), entry_point(name) {}

    std::string entry_point;
    /// The largest work-group that it can have, if its own is too large, and otherwise 0.
    std::int64_t most_items = 0;
};

/// A build in the background reports no progress, takes half of the processors, and holds up no other build.
enum class Priority { foreground, background };

/// Gives each kernel, which follows `prelude`, from the device's library or else by building it.
std::vector<BuiltKernel> build_kernels(const Device& device, const std::string& prelude,
                                       const std::vector<KernelCode>& kernels,
                                       Priority priority = Priority::foreground);

/// A built kernel with arguments of its own, for one thread at a time.
class Kernel {
public:
    explicit Kernel(const BuiltKernel& built);

    /// These do nothing if the argument has that value already.
    void set_buffer(std::size_t index, const DeviceBuffer& buffer);
    void set_image(std::size_t index, const DeviceImage& image);
    void set_number(std::size_t index, std::int64_t number);

    std::size_t parameter_count() const { return arguments_.size(); }
    std::int64_t items() const { return items_; }
    const KernelHandle& handle() const { return handle_; }

private:
    struct Argument {
        /// Weak, so that it keeps no memory and yet is never taken for a new buffer at the same address.
        std::weak_ptr<void> buffer;
        std::optional<std::int64_t> number;
    };

    KernelHandle handle_;
    std::int64_t items_;
    std::vector<Argument> arguments_;
};

}  // namespace clarion
