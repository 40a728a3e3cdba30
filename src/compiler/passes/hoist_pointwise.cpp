#include "compiler/passes/enter_concat.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// What matters of the pointwise node's other operands.
struct Operand {
    Shape shape;
    bool is_constant;
};

/// How an operand crosses a view: it is broadcast to `repeated`, and then has the shape `before`.
struct Crossing {
    Shape repeated, before;
};

/// The elements in the first 0, 1, 2... axes.
Shape running_counts(const Shape& shape) {
    Shape counts{1};
    for (const Dimension& size : shape) counts.push_back(counts.back() * size);
    return counts;
}

/// A reshape turns runs of axes into runs of the same size. An operand must fill each run along which it
/// varies.
Crossing cross_by_runs(const Shape& before, const Shape& after, const Shape& sizes) {
    const Shape counts_before = running_counts(before), counts_after = running_counts(after);
    Crossing crossing{sizes, Shape(before.size(), 1)};
    std::int64_t begin = 0, first = 0;
    for (std::int64_t end = 1; end <= std::ssize(after); ++end) {
        const std::int64_t last =
            end == std::ssize(after)
                ? std::ssize(before)
                : std::find(counts_before.begin() + first, counts_before.end(), counts_after[end]) -
                      counts_before.begin();
        if (last > std::ssize(before)) continue;
        if (element_count(pick(sizes, axis_range(begin, end))) != 1) {
            for (const std::int64_t axis : axis_range(begin, end)) crossing.repeated[axis] = after[axis];
            for (const std::int64_t axis : axis_range(first, last)) crossing.before[axis] = before[axis];
        }
        begin = end;
        first = last;
    }
    return crossing;
}

std::optional<Crossing> cross(const Node& view, const Operand& operand) {
    constexpr std::int64_t most_repeated = 1 << 16;
    const Shape& before = view.inputs[0]->shape();
    const Shape& after = view.output().shape();
    const Shape sizes = at_rank(operand.shape, after.size());
    const Dimension count = element_count(sizes);
    if (const auto* permute = view.as<Permute>())
        return Crossing{sizes, pick(sizes, inverse_permutation(permute->order))};
    if (const auto* slice = view.as<Slice>())
        return sizes[slice->axis] == 1 ? std::optional(Crossing{sizes, sizes}) : std::nullopt;
    if (count == 1) return Crossing{sizes, {}};
    if (operand.shape == after) return Crossing{sizes, before};
    if (!before.empty() && before.back() == after.back() && count == sizes.back())
        return Crossing{sizes, {count}};

    const Crossing crossing = cross_by_runs(before, after, sizes);
    const Dimension repeated = element_count(crossing.repeated);
    if (!repeated.is_constant() || element_count(after) == 0 || repeated != element_count(crossing.before))
        return {};
    const bool may_repeat = operand.is_constant && repeated.value() <= most_repeated;
    return repeated == count || may_repeat ? std::optional(crossing) : std::nullopt;
}

/// A slice may only crop, since the node will also compute what it leaves out.
bool is_crossable(const Node& node) {
    constexpr double least_share = 0.75;
    const auto size = [](const Result& each) { return typical(element_count(each.shape())); };
    return node.is<Permute, Reshape>() ||
           (node.is<Slice>() && size(node.output()) >= least_share * size(*node.inputs[0]));
}

/// True if these operands can cross all views up to a kernel. Half of the way would gain nothing.
bool reaches_kernel(const Result& result, std::vector<Operand> operands) {
    const Node& view = *result.producer;
    if (!is_crossable(view)) return is_fusable(result);
    if (!result.sole_user() || view.is_constant) return false;
    for (Operand& operand : operands) {
        const std::optional<Crossing> crossing = cross(view, operand);
        if (!crossing) return false;
        operand.shape = crossing->before;
    }
    return reaches_kernel(*view.inputs[0], operands);
}

bool can_cross(const Node& node, const Result& input) {
    std::vector<Operand> others;
    for (const Result* each : node.inputs)
        if (each != &input) others.push_back({each->shape(), each->is_constant()});
    return is_crossable(*input.producer) && input.shape() == node.output().shape() &&
           reaches_kernel(input, others);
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
        if (view.is<Slice>()) return operand;
        const auto [repeated, before] = cross(view, {operand->shape(), operand->is_constant()}).value();
        if (element_count(repeated) != element_count(operand->shape()))
            operand = &rewriter.add(Broadcast{repeated}, {operand});
        if (view.is<Reshape>()) return &rewriter.reshape(*operand, before);
        Result& full_rank = rewriter.reshape(*operand, repeated);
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
        if (crossed != node.inputs.end())
            hoist(compilation.graph, node, crossed - node.inputs.begin());
        else
            enter_concat(compilation.graph, node);
    });
}

}  // namespace clarion
