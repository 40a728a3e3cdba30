// Exact reductions, and running results.

#include "kernel_selector/candidates/lines.hpp"
#include "core/element_type.hpp"
#include "core/errors.hpp"

#include <cmath>

namespace clarion {
namespace {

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

Answer offer_reduce(const Problem& problem, bool shared) {
    const auto& reduce = std::get<Reduce>(problem.operation.primitive);
    const Lines lines(problem, in_memory_order(problem.inputs[0], reduce.axes));
    const auto plan = [&problem, &reduce, lines](std::int64_t lanes) {
        Shape result = problem.inputs[0].shape;
        for (const std::int64_t axis : reduce.axes) result[axis] = 1;
        KernelBuilder builder(problem, "reduce_exact");
        const auto [combine, neutral] = combination_of(reduce.reduction, problem.inputs[0].element);
        const ReduceParameters parameters{
            .combine = combine, .neutral = neutral, .mean = reduce.reduction == Reduction::mean};
        const std::int64_t items = items_for_lanes(problem.device, lanes);
        return lines.finish(builder, result, lanes, lanes > 1 ? items * largest_scalar_bytes : 0, parameters);
    };
    const double length = typical(lines.length);
    if (!shared) return std::vector<Offer>{{"", lines.seconds(1, length), std::bind_front(plan, 1)}};

    const std::int64_t most = lines.whole_group(lines.length);
    // A line whose length is a symbol may be of any length, and then has all the lanes.
    const std::set<std::int64_t> choices{lines.length.is_constant() ? std::min<std::int64_t>(most, 32) : most,
                                         most};
    return map(choices, [&](std::int64_t lanes) {
        return Offer{
            fmt::format("lanes={}", lanes),
            lines.shared_seconds(lanes, std::ceil(length / lanes) + exchange_latencies * std::log2(lanes)),
            std::bind_front(plan, lanes)};
    });
}

Answer offer_cumulate(const Problem& problem, bool shared) {
    constexpr double run = 4;
    const auto& running = std::get<Cumulate>(problem.operation.primitive);
    const Lines lines(problem, {running.axis});
    const std::int64_t lanes = shared ? lines.whole_group(lines.length) : 1;
    const auto plan = [&problem, &running, lines, lanes] {
        KernelBuilder builder(problem, "cumulate");
        const auto [combine, neutral] = combination_of(running.reduction, problem.inputs[0].element);
        const CumulateParameters parameters{.combine = combine,
                                            .neutral = neutral,
                                            .exclusive = running.exclusive,
                                            .reverse = running.reverse};
        return lines.finish(builder, problem.output.shape, lanes,
                            lanes > 1 ? lanes * largest_scalar_bytes : 0, "irregular/scan.cl", parameters);
    };
    const double length = typical(lines.length);
    if (!shared) return std::vector<Offer>{{"", lines.seconds(1, length), plan}};
    const double round = problem.device.is_cpu ? run : 1 + exchange_latencies * std::log2(lanes);
    return std::vector<Offer>{{fmt::format("lanes={}", lanes),
                               lines.shared_seconds(lanes, std::ceil(length / lanes / run) * round), plan}};
}

}  // namespace

Answer reduce_exact(const Problem& problem) { return offer_reduce(problem, false); }
Answer reduce_exact_shared(const Problem& problem) { return offer_reduce(problem, true); }
Answer cumulate(const Problem& problem) { return offer_cumulate(problem, false); }
Answer cumulate_shared(const Problem& problem) { return offer_cumulate(problem, true); }

}  // namespace clarion
