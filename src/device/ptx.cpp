#include "device/ptx.hpp"

#include "core/errors.hpp"

#include <algorithm>
#include <map>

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

std::size_t closing_brace(const std::string& ptx, std::size_t opening) {
    for (std::size_t at = opening, depth = 0; at < ptx.size(); ++at) {
        if (ptx[at] == '{') ++depth;
        if (ptx[at] == '}' && --depth == 0) return at;
    }
    fail(ErrorCode::build_failed, "the driver's PTX ends inside a kernel");
}

/// Removes a kernel, and gives its body as a block that goes on with whatever follows it.
std::string cut_kernel(std::string& ptx, const std::string& name) {
    const std::size_t start = ptx.rfind('\n', find_or_fail(ptx, ".entry " + name + "("));
    const std::size_t begin = find_or_fail(ptx, "\n{", start);
    const std::size_t end = closing_brace(ptx, begin + 1);
    std::string body = ptx.substr(begin, end - begin);
    ptx.erase(start, end + 1 - start);
    const std::string leave = "\tret;";
    for (std::size_t at = 0; (at = body.find(leave, at)) != std::string::npos;)
        body.replace(at, leave.size(), "\tbra STAGE_END;");
    return body + "STAGE_END:\n}";
}

void paste_stages(std::string& ptx) {
    const std::string mark = "//paste ";
    std::map<std::string, std::string> bodies;
    for (std::size_t at = 0; (at = ptx.find(mark)) != std::string::npos;) {
        const std::string call = ptx.substr(at, find_or_fail(ptx, ";", at) + 1 - at);
        const std::string name = call.substr(mark.size(), call.size() - mark.size() - 1);
        if (!bodies.contains(name)) bodies[name] = cut_kernel(ptx, name);
        ptx.replace(ptx.find(call), call.size(), bodies[name]);
    }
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
    paste_stages(ptx);
    return ptx;
}

}  // namespace clarion
