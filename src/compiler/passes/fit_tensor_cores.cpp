// Reshapes work that is too narrow, too wide or too odd for the tiles of tensor cores.

#include "compiler/passes/fit_filters.hpp"
#include "compiler/passes/fit_heads.hpp"
#include "compiler/passes/half_tensor_cores.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/decoding.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// Fewer take less time without tensor cores than a launch that pads them would.
constexpr double many_products = 1 << 22;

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

}  // namespace

void fit_tensor_cores(Compilation& compilation) {
    Graph& graph = compilation.graph;
    graph.for_each([&](Node& node) {
        if (node.is_constant || !node.is<Convolution, MatMul, WideMatMul, Attention>()) return;
        const std::int64_t chunk = tensor_core_chunk(compilation, *node.inputs[0]);
        if (node.is<Attention>())
            fit_heads(compilation, node);
        else if (node.is<Convolution>() && chunk == 8)
            fit_filters(graph, node);
        else if (node.is<MatMul, WideMatMul>() && chunk > 0)
            pad_depth(graph, node, chunk);
    });
    // Layers that share their data have each padded it.
    if (compilation.is_on("merge_duplicates")) merge_duplicates(compilation);
}

}  // namespace clarion
