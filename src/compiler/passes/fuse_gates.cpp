// A gated layer, as in GEGLU and SwiGLU, cuts a matmul's columns into two halves and combines those. With the
// halves' weights interleaved, each item holds both sums of a result, and its epilogue can combine them.

#include "compiler/passes/expressions.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// Which half of its input's columns a node takes, if it takes one for that reader alone.
std::optional<std::size_t> half_taken(const Node& node, const Node& reader) {
    const auto* const slice = node.as<Slice>();
    if (!slice || node.output().sole_user() != &reader) return {};
    const Result& whole = *node.inputs[0];
    const bool is_half = slice->axis == whole.rank() - 1 && slice->step == 1 &&
                         whole.shape().back() == 2 * slice->count &&
                         node.output().shape() == reader.output().shape();
    if (!is_half || (slice->start != 0 && slice->start != slice->count)) return {};
    return slice->start != 0;
}

/// True if the pointwise node is all that reads a matmul with dense weights, through a slice for each half.
bool is_gate_of(const Node& node, const Node& product) {
    const Result& whole = product.output();
    if (!product.is<MatMul>() || whole.users.size() != 2 || whole.output_uses > 0) return false;
    const Result& weights = *product.inputs[1];
    const auto first = half_taken(*whole.users[0], node), second = half_taken(*whole.users[1], node);
    return first && second && first != second && weights.is_constant() && weights.rank() == 2 &&
           is_float(weights.layout.element) && element_count(weights.shape()) != 0 &&
           is_vectorizable(node.operation.epilogue) &&
           can_merge(node.inputs.size() + 2 * product.inputs.size(),
                     node.operation.epilogue.size() + 2 * product.operation.epilogue.size());
}

class GateFusion {
public:
    GateFusion(Graph& graph, Node& gate, const Node& product)
        : graph_(graph),
          rewriter_(graph, gate),
          gate_(gate),
          product_(product),
          merged_(product.operation),
          inputs_(product.inputs.begin(), product.inputs.begin() + merged_.arity),
          columns_(gate.output().shape().back()) {}

    void run() {
        const Dimension depth = inputs_[1]->shape()[0];
        Result& pairs =
            rewriter_.add(Permute{{0, 2, 1}}, {&rewriter_.reshape(*inputs_[1], {depth, 2, columns_})});
        inputs_[1] = &rewriter_.reshape(pairs, {depth, 2 * columns_});
        merged_.sums_per_result = 2;
        merged_.epilogue.clear();
        const std::array halves{append_half(0), append_half(1)};
        append(merged_.epilogue, gate_.operation.epilogue, [&](const Term& term) {
            Result* const input = gate_.inputs[term.input];
            return contains(product_.output().users, input->producer)
                       ? halves.at(*half_taken(*input->producer, gate_))
                       : append_operand(term, input);
        });
        gate_.operation = merged_;
        gate_.absorb_name(product_);
        graph_.set_inputs(gate_, inputs_);
    }

private:
    /// The matmul's own epilogue, over one half of each operand.
    std::size_t append_half(std::size_t half) {
        return append(merged_.epilogue, product_.operation.epilogue, [&](Term term) {
            if (term.kind == Term::Kind::produced) {
                term.input = half;
                return append(merged_.epilogue, term);
            }
            Result* operand = product_.inputs[term.input];
            if (operand->rank() > 0 && operand->shape().back() != 1)
                operand = &rewriter_.add(Slice{-1, columns_ * static_cast<std::int64_t>(half), columns_},
                                         {operand});
            return append_operand(term, operand);
        });
    }

    std::size_t append_operand(Term term, Result* operand) {
        term.input = operand_number(inputs_, merged_.arity, operand);
        return append(merged_.epilogue, term);
    }

    Graph& graph_;
    Rewriter rewriter_;
    Node& gate_;
    const Node& product_;
    Operation merged_;
    std::vector<Result*> inputs_;
    Dimension columns_;
};

}  // namespace

void fuse_gates(Compilation& compilation) {
    // A CPU's matmuls take far longer than any gate.
    if (compilation.target.device.is_cpu) return;
    compilation.graph.for_each([&](Node& node) {
        if (!node.is<Pointwise>() || node.is_constant) return;
        const auto half = std::ranges::find_if(node.inputs, [&](const Result* input) {
            return input->producer->is<Slice>() && is_gate_of(node, *input->producer->inputs[0]->producer);
        });
        if (half != node.inputs.end())
            GateFusion(compilation.graph, node, *(*half)->producer->inputs[0]->producer).run();
    });
}

}  // namespace clarion
