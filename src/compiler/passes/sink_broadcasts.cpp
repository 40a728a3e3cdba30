#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// Exporters begin a mask that hides nothing from any query as `positions >= 0`.
bool is_always_true(const Node& node) {
    if (!applies(node, Function::greater_equal)) return false;
    const auto* range = origin_of(node.inputs[0])->producer->as<Range>();
    const std::optional<Tensor> bound = scalar_of(*node.inputs[1]);
    return range && range->start.is_non_negative() && range->step >= 0 && bound &&
           bound->to_integers()[0] <= 0;
}

Result* before_broadcasts(Result* result) {
    while (result->producer->is<Broadcast>()) result = result->producer->inputs[0];
    return result;
}

/// True if no source varies along some axis of `shape`, and no symbol leaves open how they broadcast.
bool are_narrower(const std::vector<Result*>& sources, const Shape& shape) {
    Shape narrow(shape.size(), 1);
    for (const Result* source : sources) {
        const Shape sizes = at_rank(source->shape(), shape.size());
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            if (sizes[axis] == 1) continue;
            if (sizes[axis] != shape[axis]) return false;
            narrow[axis] = shape[axis];
        }
    }
    return narrow != shape;
}

void sink_behind_pointwise(Graph& graph, Node& node) {
    Rewriter rewriter(graph, node);
    const Broadcast widen{node.output().shape()};
    const std::vector<Result*> sources = map(node.inputs, before_broadcasts);
    if (is_always_true(node))
        rewriter.finish(rewriter.add(widen, {&rewriter.scalar(1, ElementType::boolean)}));
    else if (are_narrower(sources, widen.shape))
        rewriter.finish(rewriter.add(widen, {&rewriter.add(node.operation.primitive, sources)}));
}

/// Text encoders look their token types up in such a table, where the caller gives none.
bool holds_integer_zeros(const Result& table) {
    const auto* constant = origin_of(&table)->producer->as<Constant>();
    return constant && !is_float(table.layout.element) &&
           std::ranges::all_of(constant->value.bytes(), [](std::byte byte) { return byte == std::byte{}; });
}

/// Only where the gather then runs once, since a reader may need a copy of the broadcast.
void sink_behind_gather(Graph& graph, Node& node) {
    Rewriter rewriter(graph, node);
    const Broadcast widen{node.output().shape()};
    Result* const table = node.inputs[0];
    const Shape& places = node.inputs[1]->shape();
    Result* const indices = before_broadcasts(node.inputs[1]);
    if (holds_integer_zeros(*table)) {
        rewriter.finish(rewriter.add(widen, {&rewriter.scalar(0, table->layout.element)}));
    } else if (table->producer->is<Constant>() && origin_of(indices)->producer->is<Constant>() &&
               are_narrower({indices}, places)) {
        Result& narrow = rewriter.reshape(*indices, at_rank(indices->shape(), places.size()));
        rewriter.finish(rewriter.add(widen, {&rewriter.add(node.operation.primitive, {table, &narrow})}));
    }
}

}  // namespace

void sink_broadcasts(Compilation& compilation) {
    compilation.graph.for_each([&](Node& node) {
        const auto* cast = node.as<Reorder>();
        if (node.is<Pointwise>() || (cast && cast->order.empty()))
            sink_behind_pointwise(compilation.graph, node);
        else if (node.is<Gather>())
            sink_behind_gather(compilation.graph, node);
    });
}

}  // namespace clarion
