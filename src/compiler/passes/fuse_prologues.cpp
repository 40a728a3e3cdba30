// A product of a few rows spends its time on its weights. It can afford to repeat, in each of its groups, the
// little work on its rows that would otherwise be a launch or a phase of its own. A sum reads each term once,
// so it may as well square it. A norm or a softmax computes in f32 whatever it reads, so it needs no wider
// copy.

#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/decoding.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// With more rows, reading two tensors in each group would cost more than the weights do.
constexpr std::int64_t most_gated_rows = 2;
/// With more elements, normalising them in each group takes longer than a phase. Measured on an H200.
constexpr std::int64_t most_fused_elements = 1 << 15;

/// Sees through conversions between floats, which a kernel makes anyway.
Result& before_casts(Result& result) {
    const Node& node = *result.producer;
    return casts_floats(node) && !node.is_constant ? before_casts(*node.inputs[0]) : result;
}

/// The node behind a right operand that is the transpose of dequantised rows.
const Node* packing_of(Result& weights) {
    const Node& transpose = *weights.producer;
    if (!transpose.is<Permute>() || transpose.as<Permute>()->order != Integers{1, 0}) return nullptr;
    const Node* source = before_casts(*transpose.inputs[0]).producer;
    return source->is<Dequantize>() ? source : nullptr;
}

/// `fuse_gates` takes these for any number of rows, so that a model's programs agree on their weights.
bool is_part_of_dense_layer(const Result* result) {
    if (!result->producer->is<Slice>()) return false;
    const Node* whole = result->producer->inputs[0]->producer;
    if (const auto biased = match_with_constant(*whole, Function::add)) whole = biased->data->producer;
    return whole->is<MatMul>() && whole->inputs[1]->is_constant();
}

struct Left {
    Result* data;
    Result* factors = nullptr;
    const Node* norm = nullptr;
};

Left match_left(Result& left, std::int64_t rows) {
    const Node& product = *before_casts(left).producer;
    if (product.is<RmsNormalize>()) return {&before_casts(*product.inputs[0]), nullptr, &product};
    if (!applies(product, Function::multiply)) return {&left};
    for (const int first : {0, 1}) {
        const Node& norm = *before_casts(*product.inputs[first]).producer;
        Result& factors = *product.inputs[1 - first];
        if (norm.is<RmsNormalize>() && norm.output().shape() == left.shape() && factors.rank() > 0 &&
            factors.shape().back() == left.shape().back())
            return {&before_casts(*norm.inputs[0]), &factors, &norm};
    }
    const auto is_whole = [&](const Result* each) {
        return !each->is_constant() && each->shape() == left.shape();
    };
    // An activation such as x * sigmoid(x) is better off in the epilogue of x.
    const auto is_made_of = [&](int part, int other) {
        return contains(product.inputs[part]->producer->inputs, product.inputs[other]);
    };
    if (is_made_of(0, 1) || is_made_of(1, 0)) return {&left};
    if (std::ranges::any_of(product.inputs, is_part_of_dense_layer)) return {&left};
    if (rows > most_gated_rows || !std::ranges::all_of(product.inputs, is_whole)) return {&left};
    return {product.inputs[0], product.inputs[1]};
}

void fuse_prologue(Graph& graph, Node& node, bool is_cpu) {
    Result& weights = *node.inputs[1];
    const Shape& shape = node.inputs[0]->shape();
    if (weights.rank() != 2 || !is_constant(weights.shape()) || element_count(weights.shape()) == 0 ||
        !is_multiple(weights.shape()[0], matvec_run))
        return;
    const Dimension rows = element_count({shape.begin(), shape.end() - 1});
    const bool is_few = rows.is_constant() && rows != 0 && rows.value() <= most_matvec_rows;
    // A CPU unpacks for any number of rows, and keeps other weights in a layout of its own.
    const Node* packing = packing_of(weights);
    if (packing ? !is_few && !is_cpu : !is_few || is_cpu || !weights.is_constant()) return;
    const bool is_small = is_few && (rows * weights.shape()[0]).value() < most_fused_elements;
    const Left left = is_small ? match_left(*node.inputs[0], rows.value()) : Left{node.inputs[0]};
    if (!packing && left.data == node.inputs[0]) return;

    Prologue& prologue = node.operation.prologue.emplace();
    std::vector inputs{left.data, packing ? packing->inputs[0] : &weights};
    if (left.norm) {
        prologue.epsilon = left.norm->as<RmsNormalize>()->epsilon;
        node.absorb_name(*left.norm);
    }
    if (left.factors) {
        prologue.has_factors = true;
        inputs.push_back(left.factors);
    }
    if (packing) {
        prologue.packing = *packing->as<Dequantize>();
        inputs.insert(inputs.end(), packing->inputs.begin() + 1, packing->inputs.end());
    }
    node.operation.arity = inputs.size();
    graph.set_inputs(node, inputs);
}

void fuse_squares(Graph& graph, Node& node) {
    const Reduce& reduce = *node.as<Reduce>();
    const Result& squares = *node.inputs[0];
    Result* const base = squared_by(*squares.producer);
    if ((reduce.reduction != Reduction::sum && reduce.reduction != Reduction::mean) ||
        !is_float(squares.layout.element) || !base || !squares.sole_user() ||
        base->shape() != squares.shape())
        return;
    std::vector inputs{&before_widening(*base)};
    if (const Node& difference = *base->producer;
        applies(difference, Function::subtract) && base->sole_user()) {
        const Shape centers = at_rank(difference.inputs[1]->shape(), squares.rank());
        if (difference.inputs[0]->shape() == squares.shape() &&
            element_count(pick(centers, reduce.axes)) == 1) {
            inputs = {&before_widening(*difference.inputs[0]), difference.inputs[1]};
            node.absorb_name(difference);
        }
    }
    node.absorb_name(*squares.producer);
    node.operation.squares = true;
    node.operation.arity = inputs.size();
    graph.set_inputs(node, inputs);
}

}  // namespace

void fuse_prologues(Compilation& compilation) {
    compilation.graph.for_each([&](Node& node) {
        if (node.is_constant) return;
        if (node.is<MatMul>()) fuse_prologue(compilation.graph, node, compilation.target.device.is_cpu);
        if (node.is<Reduce>() && node.operation.moment_pieces == 0) fuse_squares(compilation.graph, node);
        if (node.is<Normalize, RmsNormalize, Softmax>())
            compilation.graph.set_input(node, 0, before_widening(*node.inputs[0]));
    });
}

}  // namespace clarion
