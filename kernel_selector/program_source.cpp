#include "kernel_selector/program_source.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/embedded.hpp"

#include <sstream>

namespace clarion {
namespace {

/// The names that a kernel's text declares at file scope. Kernel files start a line with "#define NAME",
/// "FUNCTION type name(" or, to end a typedef, "} Name;".
struct Declarations {
    std::set<std::string> macros;
    std::set<std::string> identifiers;

    explicit Declarations(const std::string& text) {
        std::istringstream lines(text);
        for (std::string line; std::getline(lines, line);) {
            if (line.starts_with("#define ")) {
                macros.insert(line.substr(8, line.find_first_of(" (", 8) - 8));
            } else if (line.starts_with("FUNCTION ") || (line.starts_with("} ") && line.ends_with(';'))) {
                const std::size_t end = line.find_first_of("(;");
                const std::size_t begin = line.rfind(' ', end) + 1;
                identifiers.insert(line.substr(begin, end - begin));
            }
        }
    }
};

std::string pointer_type(const KernelSource::Pointer& pointer) {
    return fmt::format("global {}{}*", pointer.is_written ? "" : "const ", pointer.type);
}

/// Everything up to `run_tile`.
std::string body_text(const KernelSource& source, bool is_stage) {
    std::vector<std::string> parameters;
    std::vector<std::string> arguments;
    for (const KernelSource::Pointer& pointer : source.pointers) {
        parameters.push_back(pointer_type(pointer) + " " + pointer.name);
        arguments.push_back(pointer.name);
    }
    for (std::size_t size = 0; size < source.size_count; ++size) {
        arguments.push_back(fmt::format("size_{}", size));
        parameters.push_back("index_t " + arguments.back());
    }
    if (is_stage) {
        parameters.emplace_back("Gate stage_gate");
        arguments.emplace_back("stage_gate");
    }
    std::string text = fmt::format(
        "#define PARAMETERS {}\n#define ARGUMENTS {}\n#define ITEMS {}\n#define AWAIT_INPUTS() {}\n{}",
        join(parameters), join(arguments), source.items, is_stage ? "await_gate(stage_gate)" : "",
        source.definitions);
    for (const std::string_view file : source.files) text += quoted_file(file);
    return text;
}

std::string name_of(const KernelSource& source, const std::string& body) {
    return fmt::format("{}_{:016x}", source.family,
                       std::hash<std::string>{}(body + std::to_string(source.resident_groups)));
}

/// Puts `prefix` before the body's functions and types, and undefines its macros at its end.
std::string isolate(const std::string& body, const std::string& prefix) {
    const Declarations declared(body);
    std::string text;
    for (const std::string& name : declared.identifiers)
        text += fmt::format("#define {0} {1}_{0}\n", name, prefix);
    text += body;
    for (const auto* names : {&declared.identifiers, &declared.macros})
        for (const std::string& name : *names) text += fmt::format("#undef {}\n", name);
    return text;
}

}  // namespace

std::string quoted_file(std::string_view path) {
    return fmt::format("// File kernels/{}\n{}// End of file\n\n", path, kernel_file(path));
}

std::string program_prelude(const DeviceProfile& device, IndexWidth width) {
    return fmt::format("typedef {0} index_t;\ntypedef u{0} uindex_t;\n#define USE_PTX {1:d}\n\n{2}",
                       width == IndexWidth::narrow ? "int" : "long", device.has_inline_ptx,
                       quoted_file("common.cl"));
}

StageBody stage_body(const KernelSource& source) {
    const std::string body = body_text(source, true);
    const std::string name = name_of(source, body);
    return {name, fmt::format("\n// -------- {} --------\n{}", name, isolate(body, name))};
}

KernelCode kernel_code(const KernelSource& source) {
    if (source.whole) return *source.whole;
    const std::string body = body_text(source, false);
    const std::string name = name_of(source, body);
    // The stages of a megakernel read through one pointer what other groups wrote through the same.
    const std::string_view qualifier = source.preamble.empty() ? " restrict" : "";

    std::vector<std::string> parameters;
    std::vector<std::string> arguments;
    for (const KernelSource::Pointer& pointer : source.pointers) {
        parameters.push_back(fmt::format("global {0}uchar*{2} {1}, long {1}_offset",
                                         pointer.is_written ? "" : "const ", pointer.name, qualifier));
        arguments.push_back(fmt::format("({0})({1} + {1}_offset)", pointer_type(pointer), pointer.name));
    }
    for (std::size_t size = 0; size < source.size_count; ++size) {
        arguments.push_back(fmt::format("size_{}", size));
        parameters.push_back("long " + arguments.back());
    }
    const std::string scratch = source.local_bytes == 0
                                    ? "local uchar* scratch = 0;"
                                    : fmt::format("local uchar scratch[{}] __attribute__((aligned({})));",
                                                  source.local_bytes, source.needs_sm_90a ? 1024 : 128);
    const std::string tile =
        source.is_reversible
            ? arguments.back() + " ? get_num_groups(0) - 1 - get_group_id(0) : get_group_id(0)"
            : "get_group_id(0)";
    const std::string sub_groups =
        source.sub_group_size == 0 ? ""
                                   : fmt::format(", intel_reqd_sub_group_size({})", source.sub_group_size);
    const std::string text = fmt::format(R"(
// ======== {0} ========
{1}
kernel __attribute__((reqd_work_group_size({2}, 1, 1){7}))
void {0}(
        {3}) {{
    {4}
    {0}_run_tile(
        {5},
        {6}, scratch);
}}
)",
                                         name, source.preamble + isolate(body, name), source.items,
                                         join(parameters, ",\n        "), scratch,
                                         join(arguments, ",\n        "), tile, sub_groups);
    return {name, text, source.items, source.resident_groups, source.needs_sm_90a};
}

}  // namespace clarion
