#include "compiler/passes/expressions.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

void form_expression(Graph& graph, Node& node) {
    Term last{.kind = Term::Kind::convert, .element = node.output().layout.element};
    if (const auto* pointwise = node.as<Pointwise>()) {
        last.kind = Term::Kind::apply;
        last.function = pointwise->function;
    } else {
        node.required_order = node.as<Reorder>()->order;
        node.operation.primitive = Pointwise{};
    }

    Expression expression;
    std::vector<Result*> operands;
    for (Result* input : node.inputs) {
        last.arguments.push_back(expression.size());
        Term& term =
            expression.emplace_back(Term{.kind = Term::Kind::operand, .element = input->layout.element});
        // Nodes that run once share their kernels, unless each has its own numbers in its code.
        if (const auto scalar = scalar_of(*input);
            scalar && !node.is_constant && term.element != ElementType::u64) {
            term.kind = Term::Kind::literal;
            term.literal = *scalar;
        } else {
            term.input = operand_number(operands, 0, input);
        }
    }
    expression.push_back(last);
    node.operation.arity = 0;
    node.operation.epilogue = expression;
    graph.set_inputs(node, operands);
}

/// True for such as 1 + x, which costs each element of a larger reader less than a launch costs all.
bool is_cheap_to_repeat(const Node& node) {
    const Expression& terms = node.operation.epilogue;
    const auto is_of_floats = [](const Term& term) { return is_float(term.element); };
    return node.is<Pointwise>() && !node.is_constant && node.inputs.size() == 1 && terms.size() == 3 &&
           std::ranges::all_of(terms, is_of_floats) && terms.back().kind == Term::Kind::apply &&
           contains(std::array{Function::add, Function::subtract, Function::multiply}, terms.back().function);
}

bool can_absorb(const Node& node, const Result& input) {
    const Node& producer = *input.producer;
    if (input.sole_user() != &node || producer.is_constant != node.is_constant) return false;
    if (producer.is_view() || producer.is<Input, Constant, Concat, CustomKernel>() ||
        producer.outputs.size() > 1)
        return false;
    if (!producer.required_order.empty()) return false;
    if (input.shape() != node.output().shape() && !is_cheap_to_repeat(producer)) return false;
    if (!can_merge(node.inputs.size() + producer.inputs.size(),
                   node.operation.epilogue.size() + producer.operation.epilogue.size()))
        return false;
    if (producer.is<Pointwise>()) return true;
    // Other kernels hand their epilogue vectors, and only these have vectors of integers.
    return (is_float(producer.operation.epilogue.front().element) ||
            producer.is<Convolution, WideMatMul, Gather, Pad>()) &&
           is_vectorizable(node.operation.epilogue) && is_vectorizable(producer.operation.epilogue);
}

/// The pointwise node takes over the producer's work and stays in its place, where all its operands exist.
void absorb(Graph& graph, Node& node, const Node& producer) {
    Operation merged = producer.operation;
    std::vector<Result*> inputs = producer.inputs;
    const std::size_t produced = merged.epilogue.size() - 1;
    append(merged.epilogue, node.operation.epilogue, [&](Term term) {
        if (node.inputs[term.input]->producer == &producer) return produced;
        term.input = operand_number(inputs, merged.arity, node.inputs[term.input]);
        return append(merged.epilogue, term);
    });
    node.operation = merged;
    node.absorb_name(producer);
    graph.set_inputs(node, inputs);
}

void absorb_producers(Graph& graph, Node& node, bool crosses_bytes) {
    const auto is_absorbable = [&](const Result* input) {
        return (crosses_bytes || !is_byte(input->layout.element)) && can_absorb(node, *input);
    };
    while (node.is<Pointwise>()) {
        // Pointwise producers go first, since a node can take only one of any other kind.
        std::vector<Result*> inputs = node.inputs;
        std::ranges::stable_partition(inputs,
                                      [](const Result* each) { return each->producer->is<Pointwise>(); });
        const auto input = std::ranges::find_if(inputs, is_absorbable);
        if (input == inputs.end()) break;
        absorb(graph, node, *(*input)->producer);
    }
}

}  // namespace

void form_expressions(Compilation& compilation) {
    compilation.graph.for_each([&](Node& node) {
        if (node.is<Pointwise, Reorder>()) form_expression(compilation.graph, node);
    });
}

void fuse(Compilation& compilation) {
    // A tensor that must be stored is cheapest as bytes, so a node that widens them first joins its readers.
    for (const bool crosses_bytes : {false, true})
        compilation.graph.for_each(
            [&](Node& node) { absorb_producers(compilation.graph, node, crosses_bytes); });
}

}  // namespace clarion
