// A layer norm's scale and shift go into the weights of the matmuls after it. On NVIDIA's tensor cores its
// mean does too, since subtracting each column's mean from the weights equals subtracting each row's from the
// data. What is left is a factor for each row, which a schedule may leave to the matmuls: see join_norms.

#include "compiler/passes/half_tensor_cores.hpp"
#include "compiler/passes/rewriting.hpp"

#include <algorithm>

namespace clarion {
namespace {

/// result = normalised * scale + shift. Each of the two is a vector along the last axis, or absent.
struct AffineNorm {
    Result* normalised;
    Result* result;
    Result* scale = nullptr;
    Result* shift = nullptr;
    bool centers_weights = false;
};

/// The vector that the one reader of `result` applies to it, if it does. Then `result` becomes that reader's.
Result* take_vector(Result*& result, Function function) {
    Node* const user = result->sole_user();
    const auto operands = user ? match_with_constant(*user, function) : std::nullopt;
    if (!operands || operands->constant->shape() != Shape{result->shape().back()}) return nullptr;
    result = &user->output();
    return operands->constant;
}

AffineNorm match_affine_norm(const Compilation& compilation, Node& node) {
    AffineNorm norm{&node.output(), &node.output()};
    norm.scale = take_vector(norm.result, Function::multiply);
    norm.shift = take_vector(norm.result, Function::add);
    norm.centers_weights = node.as<Normalize>()->axes == Integers{node.output().rank() - 1} &&
                           can_join_layers(compilation) && is_read_as_halves(compilation, node.output());
    return norm;
}

/// The weights are its own, so that changing them makes no second copy.
bool is_layer_on(const Node& node, const Result& data) {
    if (!node.is<MatMul>() || node.inputs[0] != &data) return false;
    const Result& weights = *node.inputs[1];
    return weights.is_constant() && weights.rank() == 2 && weights.sole_user();
}

/// A matmul's result that one node reads, and its bias or null.
std::optional<WithConstant> match_branch(Result& result) {
    if (!result.sole_user()) return {};
    const WithConstant branch =
        match_with_constant(*result.producer, Function::add).value_or(WithConstant{&result, nullptr});
    return sole_producer<MatMul>(*branch.data) ? std::optional(branch) : std::nullopt;
}

Result& other_input(const Node& node, const Result& one) { return *node.inputs[node.inputs[0] == &one]; }

/// True if the node adds the data to a matmul's result, whose epilogue can then scale and shift it too.
bool is_residual_of(const Node& node, const Result& data) {
    return applies(node, Function::add) && other_input(node, data).shape() == data.shape() &&
           match_branch(other_input(node, data));
}

Result& sum_of(Rewriter& rewriter, Result* first, Result* second) {
    if (!first || !second) return first ? *first : *second;
    return rewriter.apply(Function::add, {first, second});
}

void fold_into_layer(Graph& graph, Node& layer, const AffineNorm& norm) {
    Node* const user = layer.output().sole_user();
    const auto biased = user && norm.shift ? match_with_constant(*user, Function::add) : std::nullopt;
    Rewriter rewriter(graph, biased ? *user : layer);
    Result* weights = layer.inputs[1];
    if (norm.scale)
        weights = &rewriter.apply(Function::multiply,
                                  {weights, &rewriter.reshape(*norm.scale, {weights->shape()[0], 1})});
    if (norm.centers_weights)
        weights = &rewriter.apply(Function::subtract,
                                  {weights, &rewriter.add(Reduce{Reduction::mean, {0}}, {weights})});
    Result& sums = rewriter.add(MatMul{}, {norm.normalised, weights});
    sums.producer->operation.has_centered_weights = norm.centers_weights;
    if (norm.result != norm.normalised) sums.producer->absorb_name(*norm.result->producer);
    if (!norm.shift) return rewriter.finish(sums);
    sums.producer->absorb_name(layer);
    Result& shift = rewriter.add(MatMul{}, {norm.shift, layer.inputs[1]});
    rewriter.finish(sum_of(rewriter, &sums, &sum_of(rewriter, &shift, biased ? biased->constant : nullptr)));
}

/// The shift joins the matmul's bias, which spares the epilogue an operand.
void fold_into_residual(Graph& graph, Node& sum, const AffineNorm& norm) {
    Result& other = other_input(sum, *norm.result);
    const auto branch = match_branch(other);
    if (!norm.shift || !branch || !branch->constant) return;
    Rewriter rewriter(graph, sum);
    Result& biased = sum_of(rewriter, branch->data, &sum_of(rewriter, branch->constant, norm.shift));
    biased.producer->absorb_name(*other.producer);
    Result& scaled = other_input(*norm.result->producer, *norm.shift);
    rewriter.finish(sum_of(rewriter, &biased, &scaled));
}

void fold(Graph& graph, const AffineNorm& norm) {
    if (norm.result == norm.normalised && !norm.centers_weights) return;
    std::vector<Node*> layers, others;
    for (Node* user : norm.result->users)
        (is_layer_on(*user, *norm.result) ? layers : others).push_back(user);
    const bool has_residual =
        norm.centers_weights && others.size() == 1 && is_residual_of(*others[0], *norm.result);
    if (layers.empty() || norm.result->output_uses > 0 || !(others.empty() || has_residual)) return;
    for (Node* layer : layers) fold_into_layer(graph, *layer, norm);
    if (has_residual) fold_into_residual(graph, *others[0], norm);
}

}  // namespace

void fold_layer_norm(Compilation& compilation) {
    // Folding removes later nodes, but no norm.
    std::vector<Node*> norms;
    for (Node& node : compilation.graph.nodes)
        if (node.is<Normalize>() && !node.is_constant && node.output().rank() > 0) norms.push_back(&node);
    for (Node* norm : norms) fold(compilation.graph, match_affine_norm(compilation, *norm));
}

}  // namespace clarion
