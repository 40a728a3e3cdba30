#include "kernel_selector/kernel_builder.hpp"

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clarion {

std::string storage_type(ElementType element) {
    return element == ElementType::boolean ? "boolean" : std::string(to_string(element));
}

std::string scalar_type(ElementType element) { return is_float(element) ? "float" : storage_type(element); }

std::string upper_case(std::string name) {
    for (char& letter : name)
        if (letter >= 'a' && letter <= 'z') letter += 'A' - 'a';  // std::toupper would follow the locale.
    return name;
}

KernelBuilder::KernelBuilder(const Problem& problem, std::string family)
    : problem_(problem), specializes_(problem.specialize) {
    plan_.source.family = std::move(family);
    plan_.inputs = problem.inputs;
}

void KernelBuilder::include(std::string_view file) {
    if (!contains(plan_.source.files, file)) plan_.source.files.push_back(file);
}

void KernelBuilder::define(std::string_view name, std::string_view text) {
    plan_.source.definitions += definition(name, text);
}

std::string KernelBuilder::code(const Dimension& size) {
    if (size.is_constant() && (specializes_ || size == 0 || size == 1))
        return size.value() < 0 ? fmt::format("({})", size) : size.to_string();
    auto found = specializes_ ? std::ranges::find(plan_.sizes, size) : plan_.sizes.end();
    if (found == plan_.sizes.end()) found = plan_.sizes.insert(found, size);
    return fmt::format("size_{}", found - plan_.sizes.begin());
}

void KernelBuilder::read(const std::string& name, std::size_t input) {
    const ElementType element = plan_.inputs[input].element;
    pointer(name, element, {KernelPlan::Target::Kind::input, input});
    define(fmt::format("READ_{}(offset)", upper_case(name)),
           is_float(element) ? fmt::format("LOAD({}, 1, {} + (offset))", element, name) : name + "[offset]");
}

void KernelBuilder::update(const std::string& name, std::size_t input) {
    read(name, input);
    plan_.source.pointers.back().is_written = true;
}

void KernelBuilder::write(const std::string& name, std::size_t output, const Grouping& groups) {
    const Layout& layout = problem_.further_outputs[output - 1];
    pointer(name, layout.element, {KernelPlan::Target::Kind::output, output});
    define_offset(name, layout, groups);
}

void KernelBuilder::read_strided(const std::string& name, std::size_t input, const Layout& view) {
    read(name, input);
    ParameterWriter writer{size_code()};
    writer(upper_case(name) + "_SIZES", Sizes(view.shape));
    writer(upper_case(name) + "_STRIDES", Sizes(view.strides));
    writer(upper_case(name) + "_OFFSET", Size(view.offset));
    plan_.source.definitions += writer.text;
}

void KernelBuilder::read(const std::string& name, std::size_t input, const Layout& view,
                         const Grouping& groups) {
    read(name, input);
    define_offset(name, view, groups);
}

void KernelBuilder::share_partials(const Dimension& floats) {
    pointer("partials", ElementType::f32, {KernelPlan::Target::Kind::workspace});
    plan_.workspace_bytes = floats * 4;
}

void KernelBuilder::keep_counters(std::int64_t count) {
    pointer("counters", ElementType::u32, {KernelPlan::Target::Kind::counters});
    plan_.counters = count;
}

void KernelBuilder::report_faults() { pointer("fault", ElementType::u32, {KernelPlan::Target::Kind::fault}); }

KernelPlan KernelBuilder::finish(std::int64_t items, const Dimension& tiles, std::int64_t local_bytes) {
    plan_.source.is_reversible = problem_.specialize && !problem_.in_megakernel && !problem_.device.is_cpu;
    define("BACKWARD", plan_.source.is_reversible ? fmt::format("size_{}", plan_.sizes.size()) : "0");
    if (plan_.source.is_reversible) plan_.sizes.emplace_back(0);
    plan_.source.size_count = plan_.sizes.size();
    plan_.source.items = items;
    plan_.source.local_bytes = local_bytes;
    plan_.tiles = tiles;
    return std::move(plan_);
}

void KernelBuilder::pointer(const std::string& name, ElementType element, KernelPlan::Target target) {
    plan_.source.pointers.push_back(
        {name, storage_type(element), target.kind != KernelPlan::Target::Kind::input});
    plan_.targets.push_back(target);
    define(upper_case(name) + "_TYPE", storage_type(element));
}

void KernelBuilder::define_offset(const std::string& name, const Layout& view, const Grouping& groups) {
    std::vector<std::string> indices;
    std::vector<std::string> terms;
    if (view.offset != 0) terms.push_back(code(view.offset));
    for (const Integers& axes : groups) {
        indices.emplace_back(1, static_cast<char>('i' + indices.size()));
        const std::string term = offset_in_group(view, axes, "(" + indices.back() + ")");
        if (!term.empty()) terms.push_back(term);
    }
    define(fmt::format("{}_AT({})", upper_case(name), join(indices)),
           terms.empty() ? "0" : "(" + join(terms, " + ") + ")");
}

std::string KernelBuilder::offset_in_group(const Layout& view, const Integers& axes,
                                           const std::string& index) {
    const std::vector<Run> runs = view.blocking ? blocked_runs(view, axes) : runs_of(view, axes);
    std::vector<std::string> terms;
    Dimension inside = 1;
    for (std::size_t position = runs.size(); position-- > 0; inside = inside * runs[position].size) {
        const Run& run = runs[position];
        if (run.stride == 0) continue;
        // An empty tensor is never addressed, but its code must not divide by zero.
        const auto divisor = [&](const Dimension& size) { return code(size == 0 ? 1 : size); };
        std::string term = index;
        if (runs.size() > 1) {
            term = "(uindex_t)" + index;
            if (inside != 1) term += " / " + divisor(inside);
            if (position > 0) term += " % " + divisor(run.size);
            term = "(index_t)(" + term + ")";
        }
        terms.insert(terms.begin(), run.stride == 1 ? term : term + " * " + code(run.stride));
    }
    return join(terms, " + ");
}

}  // namespace clarion
