// Kernels that walk along lines of any element type, and suppression.

#include "core/element_type.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/candidates.hpp"

#include <array>
#include <cmath>

namespace clarion {
namespace {

struct LinesParameters {
    Code scalar;
    Size lines, length;
    Literal lanes;

    static constexpr std::string_view file = "irregular/lines.cl";
    static void fields(auto& self, auto&& field) {
        field("SCALAR", self.scalar);
        field("LINES", self.lines);
        field("LENGTH", self.length);
        field("LANES", self.lanes);
    }
};

struct ReduceParameters {
    Code combine, neutral;
    Literal mean;

    static constexpr std::string_view file = "irregular/reduce.cl";
    static void fields(auto& self, auto&& field) {
        field("COMBINE", self.combine);
        field("NEUTRAL", self.neutral);
        field("MEAN", self.mean);
    }
};

struct CumulateParameters {
    Code combine, neutral;
    Literal exclusive, reverse;

    static constexpr std::string_view file = "irregular/cumulate.cl";
    static void fields(auto& self, auto&& field) {
        field("COMBINE", self.combine);
        field("NEUTRAL", self.neutral);
        field("EXCLUSIVE", self.exclusive);
        field("REVERSE", self.reverse);
    }
};

struct TopParameters {
    Size count;
    Literal largest;

    static constexpr std::string_view file = "irregular/top_indices.cl";
    static void fields(auto& self, auto&& field) {
        field("COUNT", self.count);
        field("LARGEST", self.largest);
    }
};

struct ScatterParameters {
    Size updates;
    Code combine;

    static constexpr std::string_view file = "irregular/scatter.cl";
    static void fields(auto& self, auto&& field) {
        field("UPDATES", self.updates);
        field("COMBINE", self.combine);
    }
};

struct SuppressParameters {
    Size count;

    static constexpr std::string_view file = "irregular/suppress.cl";
    static void fields(auto& self, auto&& field) { field("COUNT", self.count); }
};

/// The first input, seen as lines along some of its axes, as kernels/irregular/lines.cl describes.
struct Lines {
    Lines(const Problem& node, const Integers& axes)
        : problem(node),
          groups{in_memory_order(node.inputs[0], other_axes(axes, node.inputs[0].shape.size())), axes},
          count(extent(node.inputs[0].shape, groups[0])),
          length(extent(node.inputs[0].shape, axes)) {}

    /// `result` is the output's shape with all of the input's axes.
    KernelPlan finish(KernelBuilder& builder, const auto& parameters, const Shape& result,
                      std::int64_t lanes = 1, std::int64_t local_bytes = 0) const {
        const std::int64_t items = usual_items(problem.device);
        builder.read("input", 0, problem.inputs[0], groups);
        builder.include(LinesParameters{.scalar = scalar_type(problem.inputs[0].element),
                                        .lines = count,
                                        .length = length,
                                        .lanes = lanes});
        builder.include(parameters);
        builder.epilogue({result, {{}, groups[0], groups[1]}}, 1);
        return builder.finish(items, ceil_divide(count, items / lanes), local_bytes);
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

/// The macro that combines two values, and the value that changes nothing.
std::pair<std::string, std::string> combination_of(Reduction reduction, ElementType element) {
    switch (reduction) {
        case Reduction::product: return {"MULTIPLY", "(SCALAR)1"};
        case Reduction::max: return {"MAXIMUM", "(SCALAR)" + extreme_value(element, false)};
        case Reduction::min: return {"MINIMUM", "(SCALAR)" + extreme_value(element, true)};
        default: return {"ADD", "(SCALAR)0"};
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
        return lines.finish(builder, TopParameters{.count = top.count, .largest = top.largest},
                            problem.output.shape, lanes, lanes > 1 ? lanes * entry_bytes : 0);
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
    builder.share_partials(lines.count * lines.length * (size_of(updates.element) == 8 ? 2 : 1));
    const ScatterParameters parameters{.updates = updates.shape[scatter.axis],
                                       .combine = combinations.at(static_cast<std::size_t>(scatter.mode))};
    return lines.finish(builder, parameters, problem.output.shape, lanes);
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
    }
    builder.include(SuppressParameters{.count = shape.back()});
    builder.share_partials(element_count(shape));
    builder.epilogue({shape, {{}, lists, {last}}}, 1);
    return builder.finish(problem.device.is_cpu ? 1 : usual_items(problem.device), extent(shape, lists));
}

}  // namespace

Answer reduce_exact(const Problem& problem) {
    const auto& reduce = std::get<Reduce>(problem.operation.primitive);
    const Lines lines(problem, in_memory_order(problem.inputs[0], reduce.axes));
    const auto plan = [&problem, &reduce, lines] {
        Shape result = problem.inputs[0].shape;
        for (const std::int64_t axis : reduce.axes) result[axis] = 1;
        KernelBuilder builder(problem, "reduce_exact");
        const auto [combine, neutral] = combination_of(reduce.reduction, problem.inputs[0].element);
        const ReduceParameters parameters{
            .combine = combine, .neutral = neutral, .mean = reduce.reduction == Reduction::mean};
        return lines.finish(builder, parameters, result);
    };
    return std::vector<Offer>{{"", lines.seconds(1, typical(lines.length)), plan}};
}

Answer cumulate(const Problem& problem) {
    const auto& running = std::get<Cumulate>(problem.operation.primitive);
    const Lines lines(problem, {running.axis});
    const auto plan = [&problem, &running, lines] {
        KernelBuilder builder(problem, "cumulate");
        const auto [combine, neutral] = combination_of(running.reduction, problem.inputs[0].element);
        const CumulateParameters parameters{.combine = combine,
                                            .neutral = neutral,
                                            .exclusive = running.exclusive,
                                            .reverse = running.reverse};
        return lines.finish(builder, parameters, problem.output.shape);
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

}  // namespace clarion
