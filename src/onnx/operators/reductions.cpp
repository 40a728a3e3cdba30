// Reductions, running sums and rankings.

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "onnx/operators.hpp"

#include <limits>

namespace clarion::onnx {
namespace {

using enum Function;

Reduce read_reduce(Call& call, Reduction reduction) {
    Reduce reduce{reduction, call.integers("axes", 1).value_or(Integers()), call.flag("keepdims", true)};
    if (!call.flag("noop_with_empty_axes") && reduce.axes.empty())
        reduce.axes = axis_range(0, call.input(0).rank());
    return reduce;
}

/// A list of sizes is combined item by item, which folds.
template <Reduction Kind, Function Combine>
Results reduce_or_combine(Call& call) {
    const Operand input = call.input(0);
    const Reduce reduce = read_reduce(call, Kind);
    const bool is_list =
        is_integer(input.element()) && input.rank() == 1 && is_short(input.type()) && input.known();
    if (!is_list || input.shape()[0] == 0 || reduce.axes.size() != 1) return input.then(reduce);
    const std::int64_t axis = reduce.axes[0];
    Operand result = input.slice(axis, 0, 1);
    for (std::int64_t index = 1; index < input.shape()[0].value(); ++index)
        result = result.then(Combine, {input.slice(axis, index, 1)});
    return reduce.keep_axes ? result : result.reshape({});
}

Operand sum_of(Call& call, const Operand& terms) { return terms.then(read_reduce(call, Reduction::sum)); }

Results lower_mean(Call& call) { return call.input(0).then(read_reduce(call, Reduction::mean)); }

Results lower_l1(Call& call) { return sum_of(call, call.input(0).then(abs)); }

Results lower_sum_square(Call& call) { return sum_of(call, call.input(0) * call.input(0)); }

Results lower_log_sum(Call& call) { return sum_of(call, call.input(0)).then(log); }

Results lower_l2(Call& call) {
    const Operand input = call.input(0);
    const Operand wide = widened(input);
    return sum_of(call, wide * wide).then(sqrt).cast(input.element());
}

Results lower_log_sum_exp(Call& call) {
    const Operand input = call.input(0);
    const Operand peak = input.then(Reduce{Reduction::max, read_reduce(call, Reduction::max).axes});
    // An infinite peak would give infinity minus infinity.
    const Operand is_finite =
        peak.then(abs).then(less, {peak.scalar(std::numeric_limits<double>::infinity())});
    const Operand shift = is_finite.then(select, {peak, peak.scalar(0)});
    const Operand logarithm = sum_of(call, (input - shift).then(exp)).then(log);
    return logarithm + shift.reshape(logarithm.shape());
}

template <Reduction Kind>
Results global_pool(Call& call) {
    return call.input(0).then(Reduce{Kind, axis_range(2, call.input(0).rank())});
}

template <Reduction Kind>
Results lower_cumulative(Call& call) {
    return call.input(0).then(
        Cumulate{Kind, only(call.integers(1)), call.flag("exclusive"), call.flag("reverse")});
}

/// Each round joins every prefix with the one before it, and so doubles its length.
Results lower_log_cumulative_sum_exp(Call& call) {
    constexpr float nothing = -std::numeric_limits<float>::infinity();
    Operand sums = widened(call.input(0));
    const std::int64_t axis = resolve_axis(call.integer("axis", 0), sums.rank());
    const Dimension size = sums.shape()[axis];
    if (!size.is_constant()) throw SymbolicSize("the size of its axis must be constant");
    for (std::int64_t length = 1; length < size.value(); length *= 2) {
        const Operand earlier = pad_or_crop(sums, axis, length, -length, nothing);
        // Equal infinities have no difference.
        const Operand gap =
            sums.then(equal, {earlier}).then(select, {sums.scalar(0), (sums - earlier).then(abs)});
        sums = sums.then(maximum, {earlier}) + (-gap).then(softplus);
    }
    return sums.cast(call.input(0).element());
}

template <bool Largest>
Results position_of_extremum(Call& call) {
    const Operand input = call.input(0);
    const std::int64_t axis = resolve_axis(call.integer("axis", 0), input.rank());
    const TopIndices top{axis, 1, Largest};
    const Operand position = call.flag("select_last_index") ? call.builder().size(input.shape()[axis] - 1) -
                                                                  reverse(input, axis).then(top)
                                                            : input.then(top);
    return call.flag("keepdims", true) ? position : item_at(position, axis, 0);
}

Results lower_top(Call& call) {
    call.disregard({"sorted"});  // The results always are.
    const Dimension count = call.opset() < 10 ? call.get<std::int64_t>("k") : only(call.sizes(1));
    const TopIndices top{call.integer("axis", -1), count, call.flag("largest", true)};
    const Operand positions = call.input(0).then(top);
    return {take_along(call.input(0), positions, top.axis), positions};
}

}  // namespace

OperatorTable reduction_operators() {
    return {
        {"ArgMax", position_of_extremum<true>},
        {"ArgMin", position_of_extremum<false>},
        {"CumProd", lower_cumulative<Reduction::product>},
        {"CumSum", lower_cumulative<Reduction::sum>},
        {"GlobalAveragePool", global_pool<Reduction::mean>},
        {"GlobalMaxPool", global_pool<Reduction::max>},
        {"LogCumSumExp", lower_log_cumulative_sum_exp},
        {"ReduceL1", lower_l1},
        {"ReduceL2", lower_l2},
        {"ReduceLogSum", lower_log_sum},
        {"ReduceLogSumExp", lower_log_sum_exp},
        {"ReduceMax", reduce_or_combine<Reduction::max, maximum>},
        {"ReduceMean", lower_mean},
        {"ReduceMin", reduce_or_combine<Reduction::min, minimum>},
        {"ReduceProd", reduce_or_combine<Reduction::product, multiply>},
        {"ReduceSum", reduce_or_combine<Reduction::sum, add>},
        {"ReduceSumSquare", lower_sum_square},
        {"TopK", lower_top},
    };
}

}  // namespace clarion::onnx
