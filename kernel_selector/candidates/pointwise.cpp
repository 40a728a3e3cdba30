// The kernels that only evaluate an epilogue.

#include "core/errors.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/elements.hpp"

namespace clarion {
namespace {

struct PackParameters {
    Size elements, columns;

    static constexpr std::string_view file = "pack.cl";
    static void fields(auto& self, auto&& field) {
        field("ELEMENTS", self.elements);
        field("COLUMNS", self.columns);
    }
};

KernelPlan plan_pointwise(const Problem& problem, std::int64_t width) {
    KernelBuilder builder(problem, "pointwise");
    if (width >= 16 || problem.is_provisional) builder.spare_builds();
    const Elements elements(problem, width, true);
    elements.include(builder);
    builder.include("pointwise.cl");
    return elements.finish(builder);
}

/// Packs a blocked layout, whose blocked axis needs an index of its own, by the way of the epilogue's rows.
KernelPlan plan_packing(const Problem& problem) {
    const Shape& shape = problem.output.shape;
    const std::int64_t axis = problem.output.blocking->axis;
    const std::int64_t items = usual_items(problem.device);
    KernelBuilder builder(problem, "pack");
    builder.include(PackParameters{.elements = element_count(shape), .columns = max(shape[axis], 1)});
    builder.epilogue({shape, {{}, in_memory_order(problem.output, other_axes({axis}, shape.size())), {axis}}},
                     1);
    return builder.finish(items, ceil_divide(element_count(shape), items));
}

}  // namespace

Answer pointwise(const Problem& problem) {
    const std::int64_t width = widest_vector(problem.output, {problem.output.order()}, usual_width(problem));
    const auto plan = [&problem, width] {
        return problem.output.blocking ? plan_packing(problem) : plan_pointwise(problem, width);
    };
    return std::vector<Offer>{{fmt::format("width={}", width), memory_seconds(problem), plan}};
}

}  // namespace clarion
