// Rotary position embeddings are written x * cos + concat(-upper(x), lower(x)) * sin, which takes two copies
// and a sum. With the halves along an axis of their own, the swap is a view and all of it is one node.

#include "compiler/passes/raise_rotation.hpp"

#include "compiler/passes/rewriting.hpp"
#include "core/element_type.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// The tensor of which this is the lower or the upper half, along the last axis.
Result* whole_of(const Result& half, bool is_upper) {
    const Slice* const slice = half.producer->as<Slice>();
    if (!slice || slice->axis != half.rank() - 1 || slice->step != 1 ||
        slice->start != slice->count * is_upper)
        return nullptr;
    Result* const whole = half.producer->inputs[0];
    return whole->shape().back() == 2 * slice->count ? whole : nullptr;
}

/// The x of concat(-upper(x), lower(x)).
const Result* turned_by(const Result& result) {
    const Node* const concat = sole_producer<Concat>(result);
    if (!concat || concat->as<Concat>()->axis != result.rank() - 1 || concat->inputs.size() != 2)
        return nullptr;
    const Node& negation = *concat->inputs[0]->producer;
    const Result* const x = whole_of(*concat->inputs[1], false);
    return applies(negation, Function::negate) && whole_of(*negation.inputs[0], true) == x ? x : nullptr;
}

struct Rotation {
    Result *x, *cosines, *sines;
};

std::optional<Rotation> match_rotation(const Result& straight, const Result& crossed) {
    for (const Result* term : {&straight, &crossed})
        if (!term->sole_user() || !applies(*term->producer, Function::multiply)) return {};
    for (const int data : {0, 1}) {
        for (const int turned : {0, 1}) {
            const Rotation rotation{straight.producer->inputs[data], straight.producer->inputs[1 - data],
                                    crossed.producer->inputs[1 - turned]};
            if (turned_by(*crossed.producer->inputs[turned]) == rotation.x) return rotation;
        }
    }
    return {};
}

}  // namespace

bool raise_rotation(Graph& graph, Node& node) {
    if (!applies(node, Function::add) || node.is_constant || node.output().rank() == max_rank) return false;
    std::optional<Rotation> rotation = match_rotation(*node.inputs[0], *node.inputs[1]);
    if (!rotation) rotation = match_rotation(*node.inputs[1], *node.inputs[0]);
    if (!rotation) return false;
    const auto [x, cosines, sines] = *rotation;
    const auto is_whole = [width = x->shape().back()](const Result* table) {
        return table->rank() > 0 && table->shape().back() == width;
    };
    if (!is_float(x->layout.element) || !is_whole(cosines) || !is_whole(sines)) return false;

    Rewriter rewriter(graph, node);
    const auto in_halves = [&](Result& whole) {
        Shape shape = whole.shape();
        shape.back() = floor_divide(shape.back(), 2);
        shape.insert(shape.end() - 1, 2);
        // The tables come from a transposed product, and would keep its order.
        Result& source =
            whole.is_constant()
                ? rewriter.add(Reorder{whole.layout.element, axis_range(0, whole.rank())}, {&whole})
                : whole;
        return &rewriter.reshape(source, shape);
    };
    Result* const halves = in_halves(*x);
    Result& swapped = rewriter.add(Slice{.axis = -2, .start = 1, .count = 2, .step = -1}, {halves});
    Result& signs = rewriter.add(Constant{Tensor({2, 1}, {-1, 1}).convert(x->layout.element)}, {});
    Result& turned = rewriter.apply(Function::multiply, {&swapped, &signs});
    Result& sum =
        rewriter.apply(Function::add, {&rewriter.apply(Function::multiply, {halves, in_halves(*cosines)}),
                                       &rewriter.apply(Function::multiply, {&turned, in_halves(*sines)})});
    for (const Result* term : node.inputs) sum.producer->absorb_name(*term->producer);
    rewriter.finish(rewriter.reshape(sum, node.output().shape()));
    return true;
}

}  // namespace clarion
