// Models repeat a matrix for each item of a batch, or for each head of a group, and merge those axes for a
// batched product or an attention. That needs a copy of every repetition. With the axes apart again, none is
// made.

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// Matrices whose leading axes are, in effect, [outer, repeats, inner].
struct Repeated {
    /// Holds [outer, 1, inner] of them.
    Result* source;
    Shape leading;
    Shape matrix;
};

std::optional<Repeated> match_repeated(const Result& matrices) {
    const Node* node = matrices.producer;
    if (!node->is<Reshape>()) return {};
    while (node->is<Reshape>()) node = node->inputs[0]->producer;
    if (!node->is<Broadcast>()) return {};
    const Shape& after = node->output().shape();
    const Shape before = at_rank(node->inputs[0]->shape(), after.size());
    const auto axis = std::ranges::mismatch(after, before).in1;
    if (axis == after.end() || !std::equal(axis + 1, after.end(), before.end() - (after.end() - axis - 1)))
        return {};
    const Shape matrix(matrices.shape().end() - 2, matrices.shape().end());
    const Dimension size = element_count(matrix), run = element_count({axis + 1, after.end()});
    if (before[axis - after.begin()] != 1 || !size.is_constant() || size == 0 ||
        !is_multiple(run, size.value()))
        return {};
    return Repeated{
        node->inputs[0], {element_count({after.begin(), axis}), *axis, floor_divide(run, size)}, matrix};
}

bool is_transpose(const Node& node) {
    Integers order = axis_range(0, node.output().rank());
    std::iter_swap(order.end() - 1, order.end() - 2);
    return node.is<Permute>() && node.as<Permute>()->order == order;
}

void broadcast_right(Graph& graph, Node& node) {
    Result& left = *node.inputs[0];
    const Result& right = *node.inputs[1];
    if (right.rank() < 3 || left.rank() != right.rank() ||
        !std::equal(right.shape().begin(), right.shape().end() - 2, left.shape().begin()))
        return;
    const bool is_transposed = is_transpose(*right.producer);
    const auto repeated = match_repeated(is_transposed ? *right.producer->inputs[0] : right);
    if (!repeated) return;

    Rewriter rewriter(graph, node);
    const auto& [source, leading, matrix] = *repeated;
    Result& once = rewriter.reshape(*source, {leading[0], 1, leading[2], matrix[0], matrix[1]});
    Result& apart = rewriter.reshape(
        left, {leading[0], leading[1], leading[2], left.shape().end()[-2], left.shape().back()});
    Result& product = rewriter.add(MatMul{}, {&apart, is_transposed ? &rewriter.transpose(once) : &once});
    product.producer->absorb_name(node);
    rewriter.finish(rewriter.reshape(product, node.output().shape()));
}

/// The broadcast behind keys or values whose heads each serve a group of queries: [..., heads, group, keys,
/// width].
Result* grouped_heads(const Result& merged) {
    if (!merged.producer->is<Reshape>()) return nullptr;
    Result& apart = *merged.producer->inputs[0];
    if (!apart.producer->is<Broadcast>() || apart.rank() < 4) return nullptr;
    Shape shape = apart.shape();
    shape.end()[-4] = shape.end()[-4] * shape.end()[-3];
    shape.erase(shape.end() - 3);
    return shape == merged.shape() ? &apart : nullptr;
}

void broadcast_heads(Graph& graph, Node& node) {
    Result* const key = grouped_heads(*node.inputs[1]);
    Result* const value = grouped_heads(*node.inputs[2]);
    if (!key || !value || !std::equal(key->shape().begin(), key->shape().end() - 2, value->shape().begin()))
        return;

    Rewriter rewriter(graph, node);
    const auto in_groups = [&](Result& operand) {
        Shape shape = at_rank(operand.shape(), key->rank() - 1);
        shape.insert(shape.end() - 2, 1);
        if (shape.end()[-4] != 1) std::copy_n(key->shape().end() - 4, 2, shape.end() - 4);
        return &rewriter.reshape(operand, shape);
    };
    std::vector inputs{in_groups(*node.inputs[0]), key, value};
    if (node.inputs.size() > 3) inputs.push_back(in_groups(*node.inputs[3]));
    Result& heads = rewriter.add(node.operation.primitive, inputs);
    heads.producer->absorb_name(node);
    rewriter.finish(rewriter.reshape(heads, node.output().shape()));
}

}  // namespace

void broadcast_factors(Compilation& compilation) {
    compilation.graph.for_each([&](Node& node) {
        if (node.is_constant) return;
        if (node.is<MatMul>())
            broadcast_right(compilation.graph, node);
        else if (node.is<Attention>())
            broadcast_heads(compilation.graph, node);
    });
}

}  // namespace clarion
