#include "device/ptx.hpp"

#include "core/errors.hpp"

#include <algorithm>

namespace clarion {
namespace {

std::size_t find_or_fail(const std::string& ptx, const std::string& text, std::size_t from = 0) {
    const std::size_t position = ptx.find(text, from);
    if (position == std::string::npos) fail(ErrorCode::build_failed, "the driver's PTX lacks '{}'", text);
    return position;
}

void retarget(std::string& ptx) {
    const std::string target = ".target sm_90";
    ptx.insert(find_or_fail(ptx, target) + target.size(), "a");
    const std::string disguise = "//sm_90a ";
    for (std::size_t at = 0; (at = ptx.find(disguise, at)) != std::string::npos;)
        ptx.replace(at, disguise.size(), disguise.size(), ' ');
}

}  // namespace

bool needs_ptx_edits(const KernelCode& kernel) { return kernel.needs_sm_90a || kernel.resident_groups > 0; }

std::string edit_ptx(std::string ptx, std::span<const KernelCode* const> kernels) {
    if (const std::size_t stop = ptx.find("not_yet_edited;"); stop != std::string::npos)
        ptx.insert(stop, "//");
    if (std::ranges::any_of(kernels, &KernelCode::needs_sm_90a)) retarget(ptx);
    for (const KernelCode* kernel : kernels) {
        if (kernel->resident_groups == 0) continue;
        const std::size_t body = find_or_fail(ptx, "\n{", find_or_fail(ptx, ".entry " + kernel->entry_point));
        ptx.insert(body, fmt::format("\n.minnctapersm {}", kernel->resident_groups));
    }
    return ptx;
}

}  // namespace clarion
