#pragma once

#include "kernel_selector/addressing.hpp"
#include "kernel_selector/plan.hpp"

namespace clarion {

/// The shape under which a kernel sees its output, which splits axes or adds some of size 1, and the axes
/// of that shape behind the epilogue's batch, row and column.
struct ResultSpace {
    Shape shape;
    Grouping groups;
};

/// Writes a kernel's definitions, and gathers the arguments that they need into a plan.
/// kernels/common.cl describes the conventions.
class KernelBuilder {
public:
    KernelBuilder(const Problem& problem, std::string family);

    const Problem& problem() const { return problem_; }

    /// Makes all later sizes arguments, so that nodes that differ only in those share one build.
    void generalize() { specializes_ = false; }

    void define(std::string_view name, std::string_view text);
    /// A parameter that the preprocessor may test.
    void constant(std::string_view name, std::int64_t value);
    void number(std::string_view name, float value);
    /// A size that may be an argument.
    void size(std::string_view name, const Dimension& value);
    /// An array initializer, with a spare last entry since C has no empty arrays.
    void sizes(std::string_view name, const std::vector<Dimension>& values);
    /// Code for a size: a number, or the name of an argument.
    std::string code(const Dimension& size);

    /// Has the compiler supply an input in another layout.
    void demand(std::size_t input, const Layout& layout) { plan_.inputs[input] = layout; }
    /// Declares the pointer `name` to an input, NAME_TYPE, and NAME_AT over the groups of a view of it.
    void read(const std::string& name, std::size_t input, const Layout& view, const Grouping& groups);
    /// Declares the pointer alone, with NAME_TYPE.
    void read(const std::string& name, std::size_t input);
    /// Declares `partials`, for groups that add up their results.
    void share_partials(const Dimension& floats);
    /// Declares `counters`; see `KernelPlan::counters`.
    void keep_counters(std::int64_t count);
    /// Declares `fault`, the flag for a wait that timed out.
    void report_faults();
    /// Declares the output and the epilogue's operands, WIDTH, and the epilogue's functions.
    void epilogue(const ResultSpace& space, std::int64_t width);

    KernelPlan finish(std::vector<std::string_view> files, std::int64_t items, const Dimension& tiles,
                      std::int64_t local_bytes = 0);

private:
    friend class EpilogueWriter;
    void pointer(const std::string& name, ElementType element, KernelPlan::Target target);
    void define_offset(const std::string& name, const Layout& view, const Grouping& groups);
    std::string offset_in_group(const Layout& view, const Integers& axes, const std::string& index);

    const Problem& problem_;
    bool specializes_;
    KernelPlan plan_;
};

/// The name of the type in kernels/common.cl that stores an element.
std::string storage_type(ElementType element);
/// The type in which kernels compute with an element.
std::string scalar_type(ElementType element);
/// A float as OpenCL C, exactly and whatever the locale.
std::string float_literal(float value);
std::string upper_case(std::string name);

}  // namespace clarion
