// The kernels that only evaluate an epilogue.

#include "core/errors.hpp"
#include "kernel_selector/candidates/candidates.hpp"

namespace clarion {
namespace {

struct PointwiseParameters {
    Size elements;
    Literal repeats;

    static constexpr std::string_view file = "pointwise.cl";
    static void fields(auto& self, auto&& field) {
        field("ELEMENTS", self.elements);
        field("REPEATS", self.repeats);
    }
};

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
    if (width >= 16) builder.generalize_on_cpu();
    const Dimension elements = element_count(problem.output.shape);
    // With one scalar load under way in each item, a large tensor gets a third of a GPU's bandwidth.
    const bool fills_device =
        typical(elements) > 4 * problem.device.compute_units * problem.device.unit_items;
    const std::int64_t repeats =
        width == 1 && problem.specialize && !problem.device.is_cpu && fills_device ? 4 : 1;
    builder.include(PointwiseParameters{.elements = elements, .repeats = repeats});
    return finish_elementwise(builder, width, repeats);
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

KernelPlan finish_elementwise(KernelBuilder& builder, std::int64_t width, std::int64_t repeats) {
    const Layout& output = builder.problem().output;
    const std::int64_t items = usual_items(builder.problem().device);
    builder.epilogue({output.shape, {{}, {}, output.order()}}, width);
    return builder.finish(items, ceil_divide(element_count(output.shape), items * width * repeats));
}

Answer pointwise(const Problem& problem) {
    const std::int64_t width = widest_vector(problem.output, {problem.output.order()}, usual_width(problem));
    const auto plan = [&problem, width] {
        return problem.output.blocking ? plan_packing(problem) : plan_pointwise(problem, width);
    };
    return std::vector<Offer>{{fmt::format("width={}", width), memory_seconds(problem), plan}};
}

}  // namespace clarion
