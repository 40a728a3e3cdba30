// Makes two steps of many short lines out of one step along a few long ones.

#include "compiler/passes/long_lines.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "compiler/passes/spread_ranking.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// About the usual piece, and a divisor of the length if one is near.
std::int64_t piece_of(std::int64_t length) {
    for (std::int64_t piece = usual_piece; piece >= usual_piece / 4; --piece)
        if (length % piece == 0) return piece;
    return usual_piece;
}

/// Partial results of 16 bits would be rounded, and might overflow. The cast fuses, and so comes before that.
Result& widened(Rewriter& rewriter, Result& partial) {
    return is_float(partial.layout.element) ? rewriter.cast(partial, ElementType::f32) : partial;
}

Function combination_of(Reduction reduction) {
    switch (reduction) {
        case Reduction::product: return Function::multiply;
        case Reduction::max: return Function::maximum;
        case Reduction::min: return Function::minimum;
        default: return Function::add;
    }
}

/// Reduces the whole pieces of an axis in two steps, and the rest of it on its own.
Result& reduce_by_pieces(Rewriter& rewriter, Result& input, Reduction reduction, const Integers& axes,
                         std::int64_t axis) {
    const std::int64_t length = input.shape()[axis].value();
    const std::int64_t piece = piece_of(length);
    const std::int64_t covered = length / piece * piece;
    // Squares are taken after the cut, where their sum can take them over.
    Result* const base = input.sole_user() ? squared_by(*input.producer) : nullptr;
    Result& line = base && base->shape() == input.shape() ? *base : input;
    const auto terms_of = [&](Result& part) {
        return &line == &input ? &part : &rewriter.apply(Function::multiply, {&part, &part});
    };
    Result& pieces = in_pieces(rewriter, rewriter.add(Slice{axis, 0, covered}, {&line}), axis, piece);
    // With their axis kept, the peaks of rows stay in f32.
    Result& kept = widened(rewriter, rewriter.add(Reduce{reduction, {axis + 1}}, {terms_of(pieces)}));
    Result& partial = rewriter.reshape(kept, pick(kept.shape(), other_axes({axis + 1}, kept.rank())));
    Result& body = rewriter.add(Reduce{reduction, axes}, {&partial});
    if (covered == length) return body;

    Result& rest = rewriter.add(Slice{axis, covered, length - covered}, {&line});
    Result& tail = widened(rewriter, rewriter.add(Reduce{reduction, axes}, {terms_of(rest)}));
    const auto weighed = [&](Result& part, double count) {
        return reduction == Reduction::mean
                   ? &rewriter.apply(Function::multiply, {&part, &rewriter.scalar(count / length)})
                   : &part;
    };
    return rewriter.apply(combination_of(reduction),
                          {weighed(body, covered), weighed(tail, length - covered)});
}

void spread_reduction(Graph& graph, Node& node) {
    const Reduction reduction = node.as<Reduce>()->reduction;
    const Integers axes = node.as<Reduce>()->axes;
    Result& input = *node.inputs[0];
    const ElementType element = input.layout.element;
    // A mean of means is exact for floats only, and booleans have no arithmetic to join two parts with.
    if (!has_few_long_lines(input.shape(), axes) || element == ElementType::boolean ||
        (reduction == Reduction::mean && !is_float(element)))
        return;

    const auto size_of_axis = [&](std::int64_t axis) { return typical(input.shape()[axis]); };
    // Of equally long axes, the last.
    const std::int64_t longest = *std::ranges::max_element(
        axes, {}, [&](std::int64_t axis) { return std::pair(size_of_axis(axis), axis); });
    Rewriter rewriter(graph, node);
    const auto finish = [&](Result& result) {
        rewriter.finish(rewriter.reshape(rewriter.cast(result, element), node.output().shape()));
    };
    if (size_of_axis(longest) < long_line) {
        Result& partial = widened(rewriter, rewriter.add(Reduce{reduction, {longest}}, {&input}));
        finish(rewriter.add(Reduce{reduction, axes}, {&partial}));
    } else if (input.shape()[longest].is_constant() && input.rank() < max_rank) {
        finish(reduce_by_pieces(rewriter, input, reduction, axes, longest));
    }
}

/// Each piece's running sum, plus the total of the pieces before it.
void spread_running_sum(Graph& graph, Node& node) {
    const auto [reduction, axis, exclusive, reverse] = *node.as<Cumulate>();
    Result& input = *node.inputs[0];
    if (reduction != Reduction::sum || !has_few_long_lines(input.shape(), {axis}) ||
        !input.shape()[axis].is_constant() || input.rank() == max_rank || size_of(input.layout.element) < 4)
        return;

    const std::int64_t length = input.shape()[axis].value();
    const std::int64_t piece = piece_of(length);
    Rewriter rewriter(graph, node);
    Result& padded = rewriter.extend(input, axis, round_up(length, piece));
    Result& pieces = in_pieces(rewriter, padded, axis, piece);
    Result& totals = rewriter.add(Reduce{reduction, {axis + 1}}, {&pieces});
    Result& sums = rewriter.apply(
        Function::add, {&rewriter.add(Cumulate{reduction, axis + 1, exclusive, reverse}, {&pieces}),
                        &rewriter.add(Cumulate{reduction, axis, true, reverse}, {&totals})});
    Result& line = rewriter.reshape(sums, padded.shape());
    rewriter.finish(&padded == &input ? line : rewriter.add(Slice{axis, 0, length}, {&line}));
}

/// Its peak and its sum are reductions. Along any axis but the last, that peak could be rounded to infinity.
void spread_softmax(Graph& graph, Node& node) {
    using enum Function;
    const std::int64_t axis = node.as<Softmax>()->axis;
    if (axis != node.output().rank() - 1 || !has_very_long_lines(node.output().shape(), axis)) return;
    Rewriter rewriter(graph, node);
    Result& peak = rewriter.add(Reduce{Reduction::max, {axis}}, {node.inputs[0]});
    // Each use has its own nodes, which fuse into it, where shared ones would be stored.
    const auto centered = [&] {
        return &rewriter.apply(subtract, {&widened(rewriter, *node.inputs[0]), &widened(rewriter, peak)});
    };
    std::vector<Node*> reductions{peak.producer};
    const auto sum_of = [&](Result& terms) {
        return &reductions.emplace_back(rewriter.add(Reduce{Reduction::sum, {axis}}, {&terms}).producer)
                    ->output();
    };
    Result& powers = rewriter.apply(exp, {centered()});
    Result* shares = nullptr;
    if (node.as<Softmax>()->logarithmic) {
        // The peak's own 1 stays out of the sum, in which it would swallow small terms.
        const auto number = [&](double value) { return &rewriter.scalar(value, powers.layout.element); };
        const auto is_peak = [&] { return &rewriter.apply(equal, {centered(), number(0)}); };
        Result* const peaks = sum_of(rewriter.cast(*is_peak(), powers.layout.element));
        Result* const others = sum_of(rewriter.apply(select, {is_peak(), number(0), &powers}));
        Result& excess = rewriter.apply(add, {others, &rewriter.apply(subtract, {peaks, number(1)})});
        Result& log1p = rewriter.apply(softplus, {&rewriter.apply(log, {&excess})});
        shares = &rewriter.apply(subtract, {centered(), &log1p});
    } else {
        shares = &rewriter.apply(divide, {&powers, sum_of(powers)});
    }
    rewriter.finish(rewriter.cast(*shares, node.output().layout.element));
    for (Node* reduction : reductions) spread_reduction(graph, *reduction);
}

/// Large windows that lie side by side are lines of a reduction, whose lanes share each.
void spread_pooling(Graph& graph, Node& node) {
    constexpr std::int64_t large_window = 32;
    const auto [mode, kernel, window, ceil_mode] = *node.as<Pooling>();
    Result& image = *node.inputs[0];
    if (element_count({kernel.begin(), kernel.end()}).value() < large_window ||
        !is_float(image.layout.element) || image.layout.element != node.output().layout.element ||
        2 * kernel.size() + 2 > max_rank)
        return;
    Shape windows{image.shape()[0], image.shape()[1]};
    Integers axes;
    for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
        const Dimension& count = node.output().shape()[axis + 2];
        if (window.pads_begin[axis] != 0 || window.dilations[axis] != 1 ||
            (count != 1 && window.strides[axis] != kernel[axis]) ||
            !(image.shape()[axis + 2] - count * kernel[axis]).is_non_negative())
            return;
        windows.insert(windows.end(), {count, kernel[axis]});
        axes.push_back(std::ssize(windows) - 1);
    }
    Rewriter rewriter(graph, node);
    Result* covered = &image;
    for (std::int64_t axis = 2; axis < image.rank(); ++axis)
        if (const Dimension size = node.output().shape()[axis] * kernel[axis - 2];
            size != image.shape()[axis])
            covered = &rewriter.add(Slice{axis, 0, size}, {covered});
    Result& pooled =
        rewriter.add(Reduce{mode == PoolingMode::max ? Reduction::max : Reduction::mean, axes, false},
                     {&rewriter.reshape(*covered, windows)});
    rewriter.finish(pooled);
    spread_reduction(graph, *pooled.producer);
}

}  // namespace

void spread_lines(Compilation& compilation) {
    if (compilation.target.device.is_cpu) return;
    Graph& graph = compilation.graph;
    graph.for_each([&](Node& node) {
        if (node.is_constant || node.operation.moment_pieces > 0) return;
        if (node.is<Reduce>())
            spread_reduction(graph, node);
        else if (node.is<Cumulate>())
            spread_running_sum(graph, node);
        else if (node.is<Softmax>())
            spread_softmax(graph, node);
        else if (node.is<TopIndices>())
            spread_ranking(graph, node);
        else if (node.is<Pooling>())
            spread_pooling(graph, node);
    });
}

}  // namespace clarion
