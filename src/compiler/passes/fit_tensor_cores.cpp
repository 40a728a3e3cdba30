// Reshapes work that is too narrow, too wide or too odd for the tiles of tensor cores.

#include "compiler/passes/half_tensor_cores.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/decoding.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// The narrowest tile, and the widest that a flash attention keeps sums for.
constexpr std::int64_t tile_channels = 32;
constexpr std::int64_t widest_head = 128;
constexpr std::int64_t head_multiple = 8;
/// Fewer take less time without tensor cores than a launch that pads them would.
constexpr double many_products = 1 << 22;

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

/// Adds zeros along an axis, counted from the end, up to a multiple.
Result* padded(Rewriter& rewriter, Result* operand, std::int64_t axis, std::int64_t multiple) {
    return &rewriter.extend(*operand, axis, round_up(operand->shape().end()[axis].value(), multiple));
}

/// Rows that a reshape gathers from a permute are copied for it, and a pad before it makes that copy.
Result* padded_rows(Rewriter& rewriter, Result* rows, std::int64_t multiple) {
    Result* source = rows;
    while (const Node* reshape = sole_producer<Reshape>(*source)) source = reshape->inputs[0];
    if (!sole_producer<Permute>(*source) || source->shape().back() != rows->shape().back()) source = rows;
    Result& wide = *padded(rewriter, source, -1, multiple);
    Shape shape = rows->shape();
    shape.back() = wide.shape().back();
    return &rewriter.reshape(wide, shape);
}

/// Zeros in both operands change no sum, and cost far less than a product without tensor cores.
void pad_depth(Graph& graph, Node& node, std::int64_t chunk) {
    Result* const left = node.inputs[0];
    Result* const right = node.inputs[1];
    if (left->rank() < 2 || right->rank() < 2) return;
    const Dimension& depth = left->shape().back();
    const double results = typical(element_count(node.output().shape()));
    const double columns = typical(right->shape().back());
    const double rows = results / columns;
    // A few rows need no tensor cores, but their own kernels read the weights in longer runs.
    const bool is_matvec =
        rows <= most_matvec_rows && node.is<MatMul>() && right->rank() == 2 && right->is_constant();
    const bool is_large = rows > most_matvec_rows && results * typical(depth) >= many_products;
    const std::int64_t multiple = is_matvec ? matvec_run : chunk;
    if (!depth.is_constant() || right->shape().end()[-2] != depth || is_multiple(depth, multiple) ||
        columns <= most_matvec_rows || !(is_matvec || is_large))
        return;
    Rewriter rewriter(graph, node);
    graph.set_inputs(node, {padded_rows(rewriter, left, multiple), padded(rewriter, right, -2, multiple)});
}

/// Says whether it has replaced the node.
bool pad_heads(Graph& graph, Node& node) {
    std::vector<Result*> inputs = node.inputs;
    const auto operands = std::span(inputs).first(3);
    const auto is_fit = [](const Result* each) { return each->shape().back().is_constant(); };
    const auto is_odd = [](const Result* each) { return !is_multiple(each->shape().back(), head_multiple); };
    if (!std::ranges::all_of(operands, is_fit) || std::ranges::none_of(operands, is_odd)) return false;
    Rewriter rewriter(graph, node);
    for (Result*& operand : operands) operand = padded(rewriter, operand, -1, head_multiple);
    Result& heads = rewriter.add(node.operation.primitive, inputs);
    heads.producer->absorb_name(node);
    rewriter.finish(rewriter.add(Slice{.axis = -1, .count = node.output().shape().back()}, {&heads}));
    return true;
}

/// The elements in the 16 bytes that tensor cores would copy of this operand, or 0 if they would not take it.
std::int64_t chunk_of(const Compilation& compilation, const Result& operand) {
    const DeviceProfile& device = compilation.target.device;
    const ElementType element = operand.layout.element;
    if (is_byte(element)) return device.matrix_instructions.empty() ? 0 : 16;
    if (!is_float(element)) return 0;
    if (meets_half_tensor_cores(compilation, operand)) return 8;
    // Only on Hopper is f32 always faster in parts.
    return compilation.options.precision != Precision::f32 && device.has(MatrixInstruction::wgmma) ? 4 : 0;
}

}  // namespace

void fit_tensor_cores(Compilation& compilation) {
    Graph& graph = compilation.graph;
    graph.for_each([&](Node& node) {
        if (node.is_constant || !node.is<Convolution, MatMul, WideMatMul, Attention>()) return;
        const std::int64_t chunk = chunk_of(compilation, *node.inputs[0]);
        const bool is_half = chunk == 8;
        if (chunk == 0) return;
        if (node.is<MatMul, WideMatMul>())
            pad_depth(graph, node, chunk);
        else if (node.is<Convolution>() && is_half)
            merge_groups(graph, node);
        else if (node.is<Attention>() && !pad_heads(graph, node) && is_half)
            split_head(graph, node);
    });
}

}  // namespace clarion
