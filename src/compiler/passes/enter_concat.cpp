#include "compiler/passes/enter_concat.hpp"

#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// True if moving the node into the parts of this input adds no launch.
bool can_enter(const Node& node, const Result& input) {
    const auto holds_floats = [](const Result* each) { return is_float(each->layout.element); };
    if (!sole_producer<Concat>(input) || input.is_constant() || input.shape() != node.output().shape() ||
        !holds_floats(&node.output()) || !std::ranges::all_of(node.inputs, holds_floats))
        return false;
    const std::vector<Result*>& parts = input.producer->inputs;
    // Such a part's kernel, or its copy, takes the node as an epilogue.
    const auto spared = std::ranges::count_if(parts, [](const Result* part) {
        return is_fusable(*part) || part->is_constant() || part->producer->is<Input, Slice, Broadcast>();
    });
    return spared > 0 && spared + 1 >= std::ssize(parts);
}

/// Applies the node to each part of a concat, with the slices of its other operands.
void enter(Graph& graph, Node& node, const Result& whole) {
    const Concat concat = *whole.producer->as<Concat>();
    Rewriter rewriter(graph, node);
    Slice slice{.axis = concat.axis - static_cast<std::int64_t>(whole.rank())};
    std::vector<Result*> parts = whole.producer->inputs;
    for (Result*& part : parts) {
        slice.count = part->shape()[concat.axis];
        const auto share_of = [&](Result* operand) {
            if (operand == &whole) return part;
            const bool is_broadcast = at_rank(operand->shape(), whole.rank())[concat.axis] == 1;
            return is_broadcast ? operand : &rewriter.add(slice, {operand});
        };
        part = &rewriter.add(node.operation.primitive, map(node.inputs, share_of));
        slice.start = slice.start + slice.count;
    }
    Result& joined = rewriter.add(concat, parts);
    joined.producer->absorb_name(*whole.producer);
    rewriter.finish(joined);
}

}  // namespace

void enter_concat(Graph& graph, Node& node) {
    const auto entered =
        std::ranges::find_if(node.inputs, [&](const Result* each) { return can_enter(node, *each); });
    if (entered != node.inputs.end()) enter(graph, node, **entered);
}

}  // namespace clarion
