#include "kernel_selector/candidates/elements.hpp"

#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

namespace clarion {
namespace {

struct ElementsParameters {
    Size elements, line;
    Literal repeats, transposes, abreast;

    static constexpr std::string_view file = "elements.cl";
    static void fields(auto& self, auto&& field) {
        field("ELEMENTS", self.elements);
        field("LINE", self.line);
        field("REPEATS", self.repeats);
        field("TRANSPOSES", self.transposes);
        field("ABREAST", self.abreast);
    }
};

/// As in the kernel.
constexpr std::int64_t lines_together = 32;

/// The elements of the output between two that are neighbours in an input, if those are many whole vectors.
std::optional<Dimension> transposed_line(const Problem& problem, std::int64_t width) {
    // With less, caches make up for any order.
    constexpr double fewest_neighbours = 8, shortest_line = 16;
    const Layout& output = problem.output;
    const Integers order = output.order();
    for (const Layout& input : problem.inputs) {
        if (input.shape.size() != order.size() || contains(input.strides, 0) ||
            2 * typical(element_count(input.shape)) < typical(element_count(output.shape)))
            continue;
        const auto is_innermost = [&](std::int64_t axis) {
            return input.strides[axis] == 1 && typical(input.shape[axis]) >= fewest_neighbours;
        };
        const auto axis = std::ranges::find_if(order, is_innermost);
        if (axis == order.end()) continue;
        const Dimension line = extent(output.shape, {axis + 1, order.end()});
        if (typical(line) >= shortest_line && is_multiple(line, width)) return line;
    }
    return {};
}

}  // namespace

Elements::Elements(const Problem& problem, std::int64_t width, bool moves_data)
    : count_(element_count(problem.output.shape)), width_(width) {
    const DeviceProfile& device = problem.device;
    if (!moves_data || !problem.specialize || device.is_cpu) return;
    // With one load under way in each item, a GPU gets a third of its bandwidth if that load is a scalar's,
    // or if the items are as few as a megakernel's.
    const double rounds = typical(count_) / width / (device.compute_units * device.unit_items);
    if ((width == 1 && rounds > 4) || (problem.in_megakernel && rounds > 1)) repeats_ = 4;
    if (rounds > 0.25) line_ = transposed_line(problem, width);
}

void Elements::include(KernelBuilder& builder) const {
    builder.include(ElementsParameters{.elements = count_,
                                       .line = line_.value_or(1),
                                       .repeats = repeats_,
                                       .transposes = line_.has_value(),
                                       .abreast = line_ && is_multiple(*line_, 2 * width_) ? 2 : 1});
}

KernelPlan Elements::finish(KernelBuilder& builder) const {
    const Layout& output = builder.problem().output;
    const std::int64_t items = usual_items(builder.problem().device);
    builder.epilogue({output.shape, {{}, {}, output.order()}}, width_);
    // The last lines are filled up, with items that find themselves beyond the end.
    const Dimension spare = line_ ? min(count_, 1) * (lines_together - 1) * *line_ : 0;
    return builder.finish(items, ceil_divide(count_ + spare, items * width_ * repeats_));
}

}  // namespace clarion
