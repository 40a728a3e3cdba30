// Exporters spell out RMS norms, layer norms before opset 17, and those over an image's channels.

#include "compiler/passes/raise_norm.hpp"

#include "compiler/passes/long_lines.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// The axes of a mean that broadcasts against its input.
std::optional<Integers> averaged_axes(const Node& node) {
    const Reduce* const mean = node.as<Reduce>();
    if (!mean || mean->reduction != Reduction::mean || !mean->keep_axes) return {};
    return mean->axes;
}

/// The axes and the epsilon of sqrt(mean(x * x) + epsilon).
std::optional<Normalize> match_root(const Result& root, const Result& x) {
    if (!applies(*root.producer, Function::sqrt)) return {};
    const auto sum = match_with_constant(*root.producer->inputs[0]->producer, Function::add);
    if (!sum) return {};
    const Node& mean = *sum->data->producer;
    const std::optional<Integers> axes = averaged_axes(mean);
    const std::optional<float> epsilon = float_of(*sum->constant);
    if (!axes || !epsilon || mean.inputs[0]->shape() != x.shape() ||
        squared_by(*mean.inputs[0]->producer) != &x)
        return {};
    return Normalize{*axes, *epsilon};
}

/// The x of 1 / x.
const Result* inverted_by(const Node& node) {
    if (applies(node, Function::reciprocal)) return node.inputs[0];
    return applies(node, Function::divide) && float_of(*node.inputs[0]) == 1.0F ? node.inputs[1] : nullptr;
}

/// What the node divides one of its inputs by, if it does.
const Result* divisor_of(const Node& node, int data) {
    if (applies(node, Function::multiply)) return inverted_by(*node.inputs[1 - data]->producer);
    return data == 0 ? node.inputs[1] : nullptr;
}

/// The x of x - mean(x).
Result* centered_by(const Node& node, const Integers& axes) {
    if (!applies(node, Function::subtract)) return nullptr;
    const Node& mean = *node.inputs[1]->producer;
    return averaged_axes(mean) == axes && mean.inputs[0] == node.inputs[0] ? node.inputs[0] : nullptr;
}

}  // namespace

bool raise_norm(Graph& graph, Node& node) {
    if (!applies(node, Function::multiply) && !applies(node, Function::divide)) return false;
    for (const int data : {0, 1}) {
        Result& x = *node.inputs[data];
        const Result* const root = divisor_of(node, data);
        const std::optional<Normalize> norm = root ? match_root(*root, x) : std::nullopt;
        if (!norm || !is_float(x.layout.element) || x.shape() != node.output().shape()) continue;
        Result* const uncentered = centered_by(*x.producer, norm->axes);
        const bool is_of_rows = norm->axes == Integers{x.rank() - 1};
        // A norm gives each line to one group, while means can be spread.
        if (!is_of_rows && (!uncentered || has_few_long_lines(x.shape(), norm->axes))) continue;
        Rewriter rewriter(graph, node);
        rewriter.finish(uncentered ? rewriter.add(*norm, {uncentered})
                                   : rewriter.add(RmsNormalize{norm->epsilon}, {&x}));
        return true;
    }
    return false;
}

}  // namespace clarion
