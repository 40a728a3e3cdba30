#pragma once

// Assembles kernel sources into text that a driver can build, any number of them in one program.

#include "core/kernel_code.hpp"
#include "kernel_selector/plan.hpp"

namespace clarion {

/// The type of indices and sizes in kernels. `narrow` serves while no tensor reaches `narrow_index_limit`
/// elements, which leaves room for tiles that overhang a tensor's end.
enum class IndexWidth { narrow, wide };
constexpr std::int64_t narrow_index_limit = std::int64_t{1} << 30;

/// The text of a file under kernels/, between comments that say where it is from.
std::string quoted_file(std::string_view path);

/// What stands once at the top of a program.
std::string program_prelude(const DeviceProfile& device, IndexWidth width);

KernelCode kernel_code(const KernelSource& source);

/// A kernel without an entry point, whose function NAME_run_tile takes a megakernel's gate after its
/// pointers.
struct StageBody {
    std::string name;
    std::string text;
};

StageBody stage_body(const KernelSource& source);

}  // namespace clarion
