// A user's own kernel, behind the macros that OpenVINO's GPU plugin defines for one.

#include "core/custom_kernel.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

namespace clarion {
namespace {

std::string opencl_type(ElementType element) {
    using enum ElementType;
    static const std::map<ElementType, std::string> names{
        {f32, "float"}, {f16, "half"}, {bf16, "ushort"}, {f64, "double"}, {boolean, "uchar"},
        {i8, "char"},   {u8, "uchar"}, {i16, "short"},   {u16, "ushort"}, {i32, "int"},
        {u32, "uint"},  {i64, "long"}, {u64, "ulong"}};
    return names.at(element);
}

struct Macros {
    void add(const std::string& name, const std::string& value) {
        text += fmt::format("#define {} {}\n", name, value);
    }

    /// Sizes that have symbols cannot stand in the source, so their macro is left out.
    void add_array(const std::string& name, const std::string& type, const Shape& sizes) {
        add(name + "_SIZE", std::to_string(sizes.size()));
        if (!is_constant(sizes)) return left_out.push_back(name);
        const auto items = map(sizes, std::mem_fn(&Dimension::to_string));
        add(name, fmt::format("({}[]){{{}}}", type, items.empty() ? "0" : join(items)));
    }

    void add_tensor(const std::string& name, const Layout& layout, const std::string& format) {
        add(name + "_TYPE", opencl_type(layout.element));
        add(name + "_FORMAT_" + format, "");
        add(name + "_OFFSET", "0");
        Shape sizes = layout.shape;
        if (sizes.size() < format.size()) sizes.resize(format.size(), 1);
        add_array(name + "_DIMS", "int", sizes);
        add_array(name + "_PITCHES", "int", custom_layout({layout.element, sizes}, format).strides);
        for (const char* const side : {"_LOWER_PADDING", "_UPPER_PADDING"})
            add_array(name + side, "int", Shape(sizes.size(), 0));
    }

    std::string text;
    std::vector<std::string> left_out;
};

/// True if the name stands in the source other than as the start of NAME_SIZE.
bool mentions(std::string_view source, const std::string& name) {
    for (std::size_t at = source.find(name); at != std::string_view::npos; at = source.find(name, at + 1))
        if (!source.substr(at + name.size()).starts_with('_')) return true;
    return false;
}

}  // namespace

Answer custom(const Problem& problem) {
    const auto& kernel = std::get<CustomKernel>(problem.operation.primitive);
    std::vector<Layout> outputs = problem.further_outputs;
    outputs.insert(outputs.begin(), problem.output);

    KernelPlan plan{.source = {.family = "custom"}, .tiles = 1, .inputs = problem.inputs};
    Macros macros;
    macros.add("NUM_INPUTS", std::to_string(problem.inputs.size()));
    macros.add_array("GLOBAL_WORKSIZE", "size_t", kernel.global_size);
    macros.add_array("LOCAL_WORKSIZE", "size_t", kernel.local_size);
    for (const auto& [is_output, port, format] : parse_arguments(kernel)) {
        using Kind = KernelPlan::Target::Kind;
        if (!is_output) plan.inputs[port] = custom_layout(problem.inputs[port].type(), format);
        const std::string name = fmt::format("{}{}", is_output ? "OUTPUT" : "INPUT", port);
        macros.add_tensor(name, is_output ? outputs[port] : plan.inputs[port], format);
        plan.targets.push_back({is_output ? Kind::output : Kind::input, port});
        plan.source.pointers.push_back({.name = name, .is_written = is_output});
    }
    for (const std::string& name : macros.left_out)
        if (mentions(kernel.source, name))
            return Declined{name + " needs constant sizes; give the inputs' shapes when compiling"};

    plan.source.whole = {.entry_point = kernel.entry_point,
                         .text = macros.text + "#line 1\n" + kernel.source,
                         .items = element_count(kernel.local_size).value(),
                         .stands_alone = true,
                         .options = kernel.options};
    return std::vector{Offer{.parameters = kernel.entry_point,
                             .seconds = memory_seconds(problem),
                             .plan = [plan] { return plan; }}};
}

}  // namespace clarion
