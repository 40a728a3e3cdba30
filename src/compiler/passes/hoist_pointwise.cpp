#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// True if the result comes from a kernel that could take an epilogue.
bool is_fusable(const Result& result) {
    const Node& node = *result.producer;
    return result.sole_user() && !node.is_constant && !node.is_view() && !node.is<Input, Concat>();
}

/// The shape that an operand of the pointwise node takes before a permute or reshape, if it has one.
std::optional<Shape> shape_before(const Node& view, const Shape& operand) {
    const Shape& before = view.inputs[0]->shape();
    const Shape& after = view.output().shape();
    const Shape sizes = at_rank(operand, after.size());
    if (const auto* permute = view.as<Permute>()) return pick(sizes, inverse_permutation(permute->order));
    if (element_count(operand) == 1) return Shape{};
    if (operand == after) return before;
    if (!before.empty() && before.back() == after.back() &&
        element_count({sizes.begin(), sizes.end() - 1}) == 1)
        return Shape{operand.back()};
    // It must vary along whole axes of both shapes.
    if (!is_constant(operand) || element_count(operand) == 0) return {};
    const auto spread = Layout::row_major({ElementType::f32, operand}).broadcast(after).reshaped(before);
    if (!spread) return {};
    Shape shape = before;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        if (spread->strides[axis] == 0) shape[axis] = 1;
    return element_count(shape) == element_count(operand) ? std::optional(shape) : std::nullopt;
}

/// True if operands of these shapes can cross all views up to a kernel. Half of the way would gain nothing.
bool reaches_kernel(const Result& result, std::vector<Shape> operands) {
    const Node& view = *result.producer;
    if (!view.is<Permute, Reshape>()) return is_fusable(result);
    if (!result.sole_user() || view.is_constant) return false;
    for (Shape& operand : operands) {
        const std::optional<Shape> before = shape_before(view, operand);
        if (!before) return false;
        operand = *before;
    }
    return reaches_kernel(*view.inputs[0], operands);
}

bool can_cross(const Node& node, const Result& input) {
    return input.producer->is<Permute, Reshape>() && input.shape() == node.output().shape() &&
           reaches_kernel(input, map(node.inputs, [](const Result* each) { return each->shape(); }));
}

/// True if the node can join a producer where it stands, and so keep the order of its axes.
bool fuses_in_place(const Node& node) {
    return std::ranges::any_of(node.inputs, [&](const Result* input) {
        return input->shape() == node.output().shape() && is_fusable(*input);
    });
}

/// Follows one input all the way. The others get new views, which the node would otherwise cross back.
void hoist(Graph& graph, Node& node, std::size_t input) {
    const Result* crossed = node.inputs[input];
    const Node& view = *crossed->producer;

    Rewriter rewriter(graph, node);
    const auto undo_view = [&](Result* operand) {
        if (operand == crossed) return view.inputs[0];
        if (view.is<Reshape>()) return &rewriter.reshape(*operand, *shape_before(view, operand->shape()));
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
        if (!node.is<Pointwise>() || !is_used || fuses_in_place(node)) return;
        const auto crossed =
            std::ranges::find_if(node.inputs, [&](const Result* each) { return can_cross(node, *each); });
        if (crossed != node.inputs.end()) hoist(compilation.graph, node, crossed - node.inputs.begin());
    });
}

}  // namespace clarion
