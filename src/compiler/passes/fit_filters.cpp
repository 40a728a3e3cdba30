#include "compiler/passes/fit_filters.hpp"

#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// The narrowest tile.
constexpr std::int64_t tile_channels = 32;

Result& identity(Rewriter& rewriter, std::int64_t size, ElementType element) {
    Integers matrix(size * size);
    for (std::int64_t row = 0; row < size; ++row) matrix[row * (size + 1)] = 1;
    return rewriter.add(Constant{Tensor::of_integers({size, size}, matrix).convert(element)}, {});
}

/// Makes one group of several, whose weights then lie on a diagonal among zeros.
void merge_groups(Graph& graph, Node& node) {
    Convolution convolution = *node.as<Convolution>();
    Result& weights = *node.inputs[1];
    if (weights.shape()[1] == 1) return;
    Shape shape = weights.shape();
    const std::int64_t inputs = shape[1].value();
    const std::int64_t outputs = shape[0].value() / convolution.groups;
    std::int64_t merged =
        std::min(convolution.groups, tile_channels / std::max({inputs, outputs, std::int64_t{1}}));
    while (merged > 1 && (convolution.groups % merged != 0 || merged * inputs % 8 != 0)) --merged;
    if (merged <= 1) return;

    convolution.groups /= merged;
    Rewriter rewriter(graph, node);
    Result& is_own =
        rewriter.reshape(identity(rewriter, merged, ElementType::boolean), {merged, 1, merged, 1});
    Result& filters = rewriter.reshape(weights, {convolution.groups, merged, outputs, 1,
                                                 element_count(pick(shape, axis_range(1, shape.size())))});
    Result& blocks =
        rewriter.apply(Function::select, {&is_own, &filters, &rewriter.scalar(0, weights.layout.element)});
    shape[1] = merged * inputs;
    rewriter.finish(rewriter.add(convolution, {node.inputs[0], &rewriter.reshape(blocks, shape)}));
}

/// True for such as the last layer of an image generator: large filters, whose columns all fit one tile.
bool has_few_wide_filters(const Node& node) {
    // Narrower or smaller filters spare less than a second layer costs.
    constexpr std::int64_t least_width = 5, least_weights = 2048;
    const Shape& shape = node.inputs[1]->shape();
    if (shape.size() != 4 || !is_constant(shape) || shape[0] == 0) return false;
    const std::int64_t width = shape[3].value();
    return node.as<Convolution>()->window.strides[1] == 1 && width >= least_width &&
           shape[0].value() * width <= tile_channels &&
           element_count(pick(shape, {1, 2, 3})).value() > least_weights;
}

/// The window along one of its two axes alone.
Convolution along(Convolution convolution, std::size_t axis) {
    Window& window = convolution.window;
    window.strides[1 - axis] = window.dilations[1 - axis] = 1;
    window.pads_begin[1 - axis] = window.pads_end[1 - axis] = 0;
    return convolution;
}

/// Makes a filter of each column of each filter. A second convolution adds up their shifted results.
void split_columns(Graph& graph, Node& node) {
    const Convolution convolution = *node.as<Convolution>();
    Result& weights = *node.inputs[1];
    const Shape shape = weights.shape();
    const std::int64_t count = (shape[0] * shape[3]).value();
    Rewriter rewriter(graph, node);
    Result& columns =
        rewriter.reshape(rewriter.add(Permute{{0, 3, 1, 2}}, {&weights}), {count, shape[1], shape[2], 1});
    Result& places =
        rewriter.reshape(identity(rewriter, count, weights.layout.element), {shape[0], shape[3], count, 1});
    Result& sums = rewriter.add(along(convolution, 0), {node.inputs[0], &columns});
    rewriter.finish(
        rewriter.add(along(convolution, 1), {&sums, &rewriter.add(Permute{{0, 2, 3, 1}}, {&places})}));
}

}  // namespace

void fit_filters(Graph& graph, Node& convolution) {
    if (!convolution.inputs[1]->is_constant()) return;
    if (convolution.as<Convolution>()->groups > 1)
        merge_groups(graph, convolution);
    else if (has_few_wide_filters(convolution))
        split_columns(graph, convolution);
}

}  // namespace clarion
