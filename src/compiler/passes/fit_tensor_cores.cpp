// Reshapes work that is too narrow or too wide for the tiles of tensor cores.

#include "compiler/passes/half_tensor_cores.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// The narrowest tile, and the widest that a flash attention keeps sums for.
constexpr std::int64_t tile_channels = 32;
constexpr std::int64_t widest_head = 128;

/// Makes one group of several, whose weights then lie on a diagonal among zeros.
void merge_groups(Graph& graph, Node& node) {
    Convolution convolution = *node.as<Convolution>();
    Result& weights = *node.inputs[1];
    if (convolution.groups == 1 || !weights.is_constant() || weights.shape()[1] == 1) return;
    Shape shape = weights.shape();
    const std::int64_t inputs = shape[1].value();
    const std::int64_t outputs = shape[0].value() / convolution.groups;
    std::int64_t merged =
        std::min(convolution.groups, tile_channels / std::max({inputs, outputs, std::int64_t{1}}));
    while (merged > 1 && (convolution.groups % merged != 0 || merged * inputs % 8 != 0)) --merged;
    if (merged <= 1) return;

    Integers diagonal(merged * merged);
    for (std::int64_t group = 0; group < merged; ++group) diagonal[group * (merged + 1)] = 1;
    convolution.groups /= merged;
    Rewriter rewriter(graph, node);
    Result& is_own = rewriter.add(
        Constant{Tensor::of_integers({merged, 1, merged, 1}, diagonal).convert(ElementType::boolean)}, {});
    Result& filters = rewriter.reshape(weights, {convolution.groups, merged, outputs, 1,
                                                 element_count(pick(shape, axis_range(1, shape.size())))});
    Result& blocks =
        rewriter.apply(Function::select, {&is_own, &filters, &rewriter.scalar(0, weights.layout.element)});
    shape[1] = merged * inputs;
    rewriter.finish(rewriter.add(convolution, {node.inputs[0], &rewriter.reshape(blocks, shape)}));
}

/// Makes several heads of one, which share its scores and each take a part of its values' columns.
void split_head(Graph& graph, Node& node) {
    Result& value = *node.inputs[2];
    const std::int64_t rank = value.rank();
    if (!value.shape().back().is_constant() || rank == max_rank) return;
    const std::int64_t columns = value.shape().back().value();
    std::int64_t width = widest_head;
    while (width > 0 && columns % width != 0) width -= 8;
    if (columns <= widest_head || width < tile_channels) return;

    Rewriter rewriter(graph, node);
    const std::int64_t parts = columns / width;
    const auto with_parts = [&](Result* input) {
        Shape shape = at_rank(input->shape(), rank);
        shape.insert(shape.end() - 2, 1);
        Result& reshaped = rewriter.reshape(*input, shape);
        shape[rank - 2] = parts;
        return &rewriter.add(Broadcast{shape}, {&reshaped});
    };
    Integers swap = axis_range(0, rank + 1);
    std::swap(swap[rank - 2], swap[rank - 1]);
    Shape split = value.shape();
    split.back() = parts;
    split.emplace_back(width);

    std::vector inputs{with_parts(node.inputs[0]), with_parts(node.inputs[1]),
                       &rewriter.add(Permute{swap}, {&rewriter.reshape(value, split)})};
    if (node.inputs.size() == 4) inputs.push_back(with_parts(node.inputs[3]));
    Result& heads = rewriter.add(node.operation.primitive, inputs);
    rewriter.finish(rewriter.reshape(rewriter.add(Permute{swap}, {&heads}), node.output().shape()));
}

}  // namespace

void fit_tensor_cores(Compilation& compilation) {
    compilation.graph.for_each([&](Node& node) {
        if (node.is_constant || !node.is<Convolution, Attention>() ||
            !meets_half_tensor_cores(compilation, *node.inputs[0]))
            return;
        (node.is<Convolution>() ? merge_groups : split_head)(compilation.graph, node);
    });
}

}  // namespace clarion
