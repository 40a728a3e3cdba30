#pragma once

#include "kernel_selector/addressing.hpp"
#include "kernel_selector/parameters.hpp"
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
    /// Does so on a CPU, whose driver takes tenths of a second for each kernel, and for a provisional kernel.
    /// It suits those that do much work for each address that they compute.
    void spare_builds() { specializes_ &= !problem_.device.is_cpu && !problem_.is_provisional; }

    /// Appends a file under kernels/, with its parameters if it has any. A file stands only once.
    void include(std::string_view file);
    template <typename Parameters>
        requires requires { Parameters::file; }
    void include(const Parameters& parameters) {
        plan_.source.definitions += definitions_of(parameters, size_code());
        include(Parameters::file);
    }

    /// Has the compiler supply an input in another layout.
    void demand(std::size_t input, const Layout& layout) { plan_.inputs[input] = layout; }
    /// Declares the pointer `name` to an input as below, and NAME_AT over the groups of a view of it.
    void read(const std::string& name, std::size_t input, const Layout& view, const Grouping& groups);
    /// Declares the pointer alone, with NAME_TYPE and READ_NAME(offset), the value of an element.
    void read(const std::string& name, std::size_t input);
    /// Declares the pointer to an input that the kernel also writes to.
    void update(const std::string& name, std::size_t input);
    /// Declares the pointer to one of the further outputs, counting from 1, and NAME_AT.
    void write(const std::string& name, std::size_t output, const Grouping& groups);
    /// Declares a tensor that is addressed by coordinates, with NAME_SIZES, NAME_STRIDES and NAME_OFFSET.
    void read_strided(const std::string& name, std::size_t input, const Layout& view);
    /// Declares `partials`, for groups that add up their results.
    void share_partials(const Dimension& floats);
    /// Declares `counters`; see `KernelPlan::counters`.
    void keep_counters(std::int64_t count);
    /// Declares `fault`, the flag for a wait that timed out.
    void report_faults();
    /// See `KernelSource::sub_group_size`.
    void require_sub_groups(std::int64_t size) { plan_.source.sub_group_size = size; }
    /// Declares the output and the epilogue's operands, WIDTH, and the epilogue's functions. Of joined
    /// layers, it is the last one's.
    void epilogue(const ResultSpace& space, std::int64_t width);
    /// After that, declares an earlier layer's: NameOperands, `fetch_name(ARGUMENTS, row, column)`,
    /// PREFETCH_NAME for the large operands, and `finish_name(produced, operands)`, which returns the result
    /// as it would be stored.
    void inner_epilogue(const std::string& name, std::size_t layer, const ResultSpace& space,
                        std::int64_t width);

    KernelPlan finish(std::int64_t items, const Dimension& tiles, std::int64_t local_bytes = 0);

private:
    friend class EpilogueWriter;
    void define(std::string_view name, std::string_view text);
    /// A number, or the name of an argument.
    std::string code(const Dimension& size);
    SizeCode size_code() { return std::bind_front(&KernelBuilder::code, this); }
    void pointer(const std::string& name, ElementType element, KernelPlan::Target target);
    void define_offset(const std::string& name, const Layout& view, const Grouping& groups);
    std::string offset_in_group(const Layout& view, const Integers& axes, const std::string& index);

    const Problem& problem_;
    bool specializes_;
    KernelPlan plan_;
};

/// True if the operands of a layer's epilogue are the same for all pixels.
bool has_only_channel_operands(const Problem& layer, std::int64_t channel_axis = 1);

inline bool is_half(ElementType element) {
    return element == ElementType::f16 || element == ElementType::bf16;
}

/// The name of the type in kernels/common.cl that stores an element.
std::string storage_type(ElementType element);
/// The type in which kernels compute with an element.
std::string scalar_type(ElementType element);
std::string upper_case(std::string name);

}  // namespace clarion
