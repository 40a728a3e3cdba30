#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

void merge_with(Graph& graph, Node& node, const Node& earlier) {
    Result& source = *earlier.inputs[0];
    if (source.shape() == node.output().shape())
        graph.replace(node, source);
    else
        graph.set_input(node, 0, source);
}

/// A reshape can go before a permute if it changes only the leading axes that stay in place. To transpose an
/// attention's keys, PyTorch's exporter merges the batch with the heads, and then parts them again.
void merge_across(Graph& graph, Node& node, const Node& permute) {
    const Node& earlier = *permute.inputs[0]->producer;
    const Integers& order = permute.as<Permute>()->order;
    const std::int64_t moved =
        order.end() - std::ranges::mismatch(order, axis_range(0, std::ssize(order))).in1;
    const std::int64_t rank = node.output().rank();
    Shape shape = node.output().shape();
    if (!earlier.is<Reshape>() || rank < moved ||
        !std::equal(shape.end() - moved, shape.end(), permute.output().shape().end() - moved))
        return;

    Integers shifted = axis_range(0, rank);
    for (std::int64_t axis = -moved; axis < 0; ++axis) {
        shape.end()[axis] = earlier.output().shape().end()[axis];
        shifted.end()[axis] = order.end()[axis] + rank - std::ssize(order);
    }
    Rewriter rewriter(graph, node);
    rewriter.finish(rewriter.add(Permute{shifted}, {&rewriter.reshape(*earlier.inputs[0], shape)}));
}

}  // namespace

void merge_reshapes(Compilation& compilation) {
    compilation.graph.for_each([&](Node& node) {
        if (!node.is<Reshape>() || node.is_constant) return;
        const Result& input = *node.inputs[0];
        if (input.producer->is<Reshape>())
            merge_with(compilation.graph, node, *input.producer);
        else if (const Node* const permute = sole_producer<Permute>(input))
            merge_across(compilation.graph, node, *permute);
    });
}

}  // namespace clarion
