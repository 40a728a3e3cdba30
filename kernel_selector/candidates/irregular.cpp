// Kernels that walk along lines of any element type, recurrent cells, and suppression.

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/functions.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

#include <array>
#include <cmath>

namespace clarion {
namespace {

/// The first input, seen as lines along some of its axes, as kernels/irregular/lines.cl describes.
struct Lines {
    Lines(const Problem& node, const Integers& axes)
        : problem(node),
          groups{in_memory_order(node.inputs[0], other_axes(axes, node.inputs[0].shape.size())), axes},
          count(extent(node.inputs[0].shape, groups[0])),
          length(extent(node.inputs[0].shape, axes)) {}

    /// `result` is the output's shape with all of the input's axes.
    KernelPlan finish(KernelBuilder& builder, std::string_view file, const Shape& result,
                      std::int64_t lanes = 1, std::int64_t local_bytes = 0) const {
        const std::int64_t items = usual_items(problem.device);
        builder.read("input", 0, problem.inputs[0], groups);
        define_reader(builder, "input", problem.inputs[0].element);
        builder.define("SCALAR", scalar_type(problem.inputs[0].element));
        builder.size("LINES", count);
        builder.size("LENGTH", length);
        builder.constant("LANES", lanes);
        builder.epilogue({result, {{}, groups[0], groups[1]}}, 1);
        return builder.finish({"irregular/lines.cl", file}, items, ceil_divide(count, items / lanes),
                              local_bytes);
    }

    double seconds(std::int64_t lanes, double steps) const {
        return streaming_seconds(problem, typical(count) * lanes, steps);
    }

    const Problem& problem;
    Grouping groups;
    Dimension count;
    Dimension length;
};

std::string extreme_value(ElementType element, bool highest) {
    if (is_real(element)) return highest ? "INFINITY" : "-INFINITY";
    if (element == ElementType::boolean) return highest ? "1" : "0";
    if (to_string(element).starts_with('u')) return highest ? "~0UL" : "0";
    const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(element) - 1);
    return fmt::format("{:#x}UL", highest ? sign - 1 : sign);
}

void define_reduction(KernelBuilder& builder, Reduction reduction, ElementType element) {
    const auto define = [&](std::string_view combine, const std::string& neutral) {
        builder.define("COMBINE", combine);
        builder.define("NEUTRAL", "(SCALAR)" + neutral);
    };
    switch (reduction) {
        case Reduction::sum:
        case Reduction::mean: define("ADD", "0"); break;
        case Reduction::product: define("MULTIPLY", "1"); break;
        case Reduction::max: define("MAXIMUM", extreme_value(element, false)); break;
        case Reduction::min: define("MINIMUM", extreme_value(element, true)); break;
    }
}

Answer offer_top(const Problem& problem, std::int64_t lanes) {
    const auto& top = std::get<TopIndices>(problem.operation.primitive);
    const Lines lines(problem, {top.axis});
    const double share = std::ceil(typical(lines.length) / lanes);
    const double steps = share + typical(top.count) * (std::ceil(share / lanes) + 2 * std::log2(lanes));
    const auto plan = [&problem, &top, lines, lanes] {
        constexpr std::int64_t entry_bytes = 16;
        KernelBuilder builder(problem, "top_indices");
        builder.size("COUNT", top.count);
        builder.constant("LARGEST", top.largest);
        return lines.finish(builder, "irregular/top_indices.cl", problem.output.shape, lanes,
                            lanes > 1 ? lanes * entry_bytes : 0);
    };
    return std::vector<Offer>{{fmt::format("lanes={}", lanes), lines.seconds(lanes, steps), plan}};
}

KernelPlan plan_scatter(const Lines& lines, std::int64_t lanes) {
    const Problem& problem = lines.problem;
    const auto& scatter = std::get<Scatter>(problem.operation.primitive);
    const Layout& updates = problem.inputs[2];
    const bool is_boolean = updates.element == ElementType::boolean;
    const std::array combinations{"REPLACE", is_boolean ? "MAXIMUM" : "ADD", "MULTIPLY", "MAXIMUM",
                                  "MINIMUM"};

    KernelBuilder builder(problem, "scatter");
    builder.read("indices", 1, problem.inputs[1].broadcast(updates.shape), lines.groups);
    builder.read("updates", 2, updates, lines.groups);
    define_reader(builder, "updates", updates.element);
    builder.size("UPDATES", updates.shape[scatter.axis]);
    builder.define("COMBINE", combinations.at(static_cast<std::size_t>(scatter.mode)));
    builder.share_partials(lines.count * lines.length * (size_of(updates.element) == 8 ? 2 : 1));
    return lines.finish(builder, "irregular/scatter.cl", problem.output.shape, lanes);
}

KernelPlan plan_recurrent(const Problem& problem, std::int64_t local_bytes) {
    const auto& cell = std::get<Recurrent>(problem.operation.primitive);
    const std::int64_t hidden = problem.inputs[1].shape[1].value();
    KernelBuilder builder(problem, "recurrent");
    const std::array<std::string, 5> names{"gates", "weights", "first", "lengths", "extra"};
    for (std::size_t input = 0; input < problem.operation.arity; ++input) {
        Layout layout = problem.inputs[input];
        // Neighbouring items of a GPU take neighbouring rows of the weights.
        if (input == 1 && problem.packable[1] && !problem.device.is_cpu)
            layout = Layout::dense(layout.type(), {1, 0});
        builder.demand(input, layout);
        const auto alone = [](std::int64_t axis) { return Integers{axis}; };
        builder.read(names.at(input), input, layout, map(axis_range(0, layout.shape.size()), alone));
        define_reader(builder, names.at(input), layout.element);
    }
    for (std::size_t index = 0; index < cell.activations.size(); ++index)
        builder.define(fmt::format("ACTIVATION_{}(x)", index),
                       fmt::format(fmt::runtime(info_of(cell.activations[index]).formula), "x",
                                   fmt::arg("type", "float")));
    builder.constant("LSTM", cell.cell == Cell::lstm);
    builder.constant("GRU", cell.cell == Cell::gru || cell.cell == Cell::gru_reset_after);
    builder.constant("RESET_AFTER", cell.cell == Cell::gru_reset_after);
    builder.constant("REVERSE", cell.reverse);
    builder.constant("HAS_EXTRA", problem.operation.arity == 5);
    builder.constant("HIDDEN", hidden);
    builder.constant("STATES", info_of(cell.cell).states);
    builder.number("CLIP", cell.clip);
    const Shape& shape = problem.output.shape;
    builder.size("STEPS", shape[0]);
    builder.epilogue({shape, {{0}, {1}, {2}}}, 1);
    const std::int64_t items = problem.device.is_cpu ? 1 : usual_items(problem.device);
    KernelPlan plan = builder.finish({"irregular/recurrent.cl"}, items, shape[1], local_bytes);
    plan.operations = element_count(problem.inputs[0].shape) * hidden * 2;
    return plan;
}

KernelPlan plan_suppress(const Problem& problem) {
    const Shape& shape = problem.output.shape;
    const std::int64_t last = std::ssize(shape) - 1;
    const Integers lists = axis_range(0, last);
    KernelBuilder builder(problem, "suppress");
    const std::array<std::pair<std::string, Grouping>, 4> inputs{{{"boxes", {lists, {last}, {last + 1}}},
                                                                  {"candidates", {lists, {last}}},
                                                                  {"threshold", {{}}},
                                                                  {"limit", {{}}}}};
    for (std::size_t input = 0; input < inputs.size(); ++input) {
        builder.read(inputs.at(input).first, input, problem.inputs[input], inputs.at(input).second);
        define_reader(builder, inputs.at(input).first, problem.inputs[input].element);
    }
    builder.size("COUNT", shape.back());
    builder.share_partials(element_count(shape));
    builder.epilogue({shape, {{}, lists, {last}}}, 1);
    return builder.finish({"irregular/suppress.cl"}, problem.device.is_cpu ? 1 : usual_items(problem.device),
                          extent(shape, lists));
}

}  // namespace

Answer reduce_exact(const Problem& problem) {
    const auto& reduce = std::get<Reduce>(problem.operation.primitive);
    const Lines lines(problem, in_memory_order(problem.inputs[0], reduce.axes));
    const auto plan = [&problem, &reduce, lines] {
        Shape result = problem.inputs[0].shape;
        for (const std::int64_t axis : reduce.axes) result[axis] = 1;
        KernelBuilder builder(problem, "reduce_exact");
        define_reduction(builder, reduce.reduction, problem.inputs[0].element);
        builder.constant("MEAN", reduce.reduction == Reduction::mean);
        return lines.finish(builder, "irregular/reduce.cl", result);
    };
    return std::vector<Offer>{{"", lines.seconds(1, typical(lines.length)), plan}};
}

Answer cumulate(const Problem& problem) {
    const auto& running = std::get<Cumulate>(problem.operation.primitive);
    const Lines lines(problem, {running.axis});
    const auto plan = [&problem, &running, lines] {
        KernelBuilder builder(problem, "cumulate");
        define_reduction(builder, running.reduction, problem.inputs[0].element);
        builder.constant("EXCLUSIVE", running.exclusive);
        builder.constant("REVERSE", running.reverse);
        return lines.finish(builder, "irregular/cumulate.cl", problem.output.shape);
    };
    return std::vector<Offer>{{"", lines.seconds(1, typical(lines.length)), plan}};
}

Answer top_plain(const Problem& problem) { return offer_top(problem, 1); }
Answer top_shared(const Problem& problem) { return offer_top(problem, usual_items(problem.device)); }

Answer scatter(const Problem& problem) {
    const std::int64_t axis = std::get<Scatter>(problem.operation.primitive).axis;
    const Lines lines(problem, {axis});
    std::vector<Offer> offers;
    for (std::int64_t lanes = 1; lanes <= usual_items(problem.device); lanes *= 2) {
        // The lanes share the copying, but each looks at every index.
        const double steps =
            2 * std::ceil(typical(lines.length) / lanes) + typical(problem.inputs[2].shape[axis]);
        offers.push_back({fmt::format("lanes={}", lanes), lines.seconds(lanes, steps),
                          [lines, lanes] { return plan_scatter(lines, lanes); }});
    }
    return offers;
}

Answer suppress(const Problem& problem) {
    return std::vector<Offer>{{"", memory_seconds(problem), [&problem] { return plan_suppress(problem); }}};
}

Answer recurrent(const Problem& problem) {
    const std::int64_t states = info_of(std::get<Recurrent>(problem.operation.primitive).cell).states;
    const std::int64_t local_bytes = (2 * states + 1) * problem.inputs[1].shape[1].value() * 4;
    if (local_bytes > problem.device.local_bytes) return Declined{"the state does not fit in local memory"};
    return std::vector<Offer>{{"", memory_seconds(problem),
                               [&problem, local_bytes] { return plan_recurrent(problem, local_bytes); }}};
}

}  // namespace clarion
