#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// True if the result comes from a kernel that could take an epilogue, perhaps through more views.
bool has_fusable_origin(const Result& result) {
    const Node& node = *result.producer;
    if (!result.sole_user() || node.is_constant) return false;
    if (node.is<Permute, Reshape>()) return has_fusable_origin(*node.inputs[0]);
    return !node.is_view() && !node.is<Input, Concat>();
}

/// The shape that an operand of the pointwise node takes before a reshape, if it has one.
std::optional<Shape> shape_before(const Node& reshape, const Result& operand) {
    const Shape& before = reshape.inputs[0]->shape();
    const Shape& after = reshape.output().shape();
    if (element_count(operand.shape()) == 1) return Shape{};
    if (operand.shape() == after) return before;
    if (!before.empty() && before.back() == after.back() &&
        varies_only_along(operand, after.size() - 1, after.size()))
        return Shape{operand.shape().back()};
    return {};
}

bool can_cross(const Node& node, const Result& input) {
    const Node& view = *input.producer;
    if (!view.is<Permute, Reshape>() || input.shape() != node.output().shape() || !has_fusable_origin(input))
        return false;
    return view.is<Permute>() || std::ranges::all_of(node.inputs, [&](const Result* each) {
               return shape_before(view, *each).has_value();
           });
}

/// Follows one input all the way. The others get new views, which the node would otherwise cross back.
void hoist(Graph& graph, Node& node, std::size_t input) {
    const Result* crossed = node.inputs[input];
    const Node& view = *crossed->producer;

    Rewriter rewriter(graph, node);
    const auto undo_view = [&](Result* operand) {
        if (operand == crossed) return view.inputs[0];
        if (view.is<Reshape>()) return &rewriter.reshape(*operand, *shape_before(view, *operand));
        Result& full_rank = rewriter.reshape(*operand, at_rank(operand->shape(), node.output().rank()));
        return &rewriter.add(Permute{inverse_permutation(view.as<Permute>()->order)}, {&full_rank});
    };
    Result& hoisted = rewriter.add(node.operation.primitive, map(node.inputs, undo_view));
    hoisted.producer->name = node.name;
    graph.replace(node, rewriter.add(view.operation.primitive, {&hoisted}));
    if (can_cross(*hoisted.producer, *hoisted.producer->inputs[input]))
        hoist(graph, *hoisted.producer, input);
}

}  // namespace

void hoist_pointwise(Compilation& compilation) {
    compilation.graph.for_each([&](Node& node) {
        const bool is_used = !node.output().users.empty() || node.output().output_uses > 0;
        if (!node.is<Pointwise>() || !is_used) return;
        const auto crossed =
            std::ranges::find_if(node.inputs, [&](const Result* each) { return can_cross(node, *each); });
        if (crossed != node.inputs.end()) hoist(compilation.graph, node, crossed - node.inputs.begin());
    });
}

}  // namespace clarion
