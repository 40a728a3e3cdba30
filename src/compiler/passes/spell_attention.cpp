// Flash attention keeps a head in registers or local memory. A head that is too wide for that has so much
// arithmetic for each score that storing the scores costs little, and two matmuls do it at full speed.
// They also take a head whose size is symbolic, as where channels attend to each other over all pixels.

#include "compiler/passes/fit_heads.hpp"
#include "compiler/passes/half_tensor_cores.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"
#include "kernel_selector/selector.hpp"

#include <cmath>

namespace clarion {
namespace {

/// Flash kernels are made for heads up to this. Beyond it, the device's local memory decides.
constexpr std::int64_t usual_head = 128;
/// The scores of so few cost less than the passes that pad or scale a wide head for a flash kernel.
constexpr double few_keys = 64;

/// Rows, and the factors and divisors that each has of its own, as after a normalisation.
struct ScaledRows {
    Result* rows;
    std::vector<std::pair<Function, Result*>> scales;
};

ScaledRows without_scales(Result& rows) {
    const Node* const node = sole_producer<Pointwise>(rows);
    if (!node || !(applies(*node, Function::multiply) || applies(*node, Function::divide)) ||
        node->inputs[0]->shape() != rows.shape())
        return {&rows};
    Result* scale = node->inputs[1];
    if (scale->producer->is<Broadcast>()) scale = scale->producer->inputs[0];
    if (scale->rank() < 2 || scale->shape().back() != 1) return {&rows};
    ScaledRows found = without_scales(*node->inputs[0]);
    found.scales.emplace_back(node->as<Pointwise>()->function, scale);
    return found;
}

/// The kernel that the attention would get.
std::string_view kernel_for(const Compilation& compilation, const Node& node, const FittedHeads& heads) {
    const ElementType element =
        is_read_as_halves(compilation, *node.inputs[0]) ? ElementType::f16 : ElementType::f32;
    const auto with_width = [&](const Result& rows, std::int64_t width) {
        Shape shape = rows.shape();
        shape.back() = width;
        return Layout::row_major({element, shape});
    };
    Problem problem{.operation = node.operation,
                    .inputs = {with_width(*node.inputs[0], heads.depth),
                               with_width(*node.inputs[1], heads.depth),
                               with_width(*node.inputs[2], heads.columns)},
                    .packable = std::vector<bool>(node.inputs.size()),
                    .output = with_width(node.output(), heads.columns),
                    .device = compilation.target.device};
    if (node.inputs.size() == 4) problem.inputs.push_back(Layout::row_major(node.inputs[3]->type()));
    problem.operation.precision = element;
    return select_kernel(problem, {}).offers.front().kernel;
}

bool is_better_spelt(const Compilation& compilation, const Node& node,
                     const std::optional<FittedHeads>& heads) {
    const Shape& queries = node.inputs[0]->shape();
    const double scores =
        typical(element_count({queries.begin(), queries.end() - 1}) * node.inputs[2]->shape().end()[-2]);
    if (scores * size_of(ElementType::f32) > compilation.target.device.max_allocation / 2.0) return false;
    if (!heads) return true;
    if (std::max(heads->depth, heads->columns) <= usual_head) return false;
    const bool takes_passes =
        heads->depth != queries.back() || !without_scales(*node.inputs[0]).scales.empty();
    if (takes_passes && typical(node.inputs[2]->shape().end()[-2]) <= few_keys) return true;
    const std::string_view kernel = kernel_for(compilation, node, *heads);
    return kernel == "attention_plain" ||
           (kernel == "attention_tiled" && meets_half_tensor_cores(compilation, *node.inputs[0]));
}

class Speller {
public:
    /// Queries and keys are padded to `depth`.
    Speller(Graph& graph, Node& node, Dimension depth)
        : node_(node), rewriter_(graph, node), depth_(std::move(depth)) {}

    void spell() {
        Result& all = scores();
        rewriter_.finish(node_.inputs.size() == 4 ? attend_under(*node_.inputs[3], all) : attend(all));
    }

private:
    /// The rows' scales go into the product's epilogue, which spares a pass over each operand.
    Result& scores() {
        const ScaledRows queries = without_scales(*node_.inputs[0]), keys = without_scales(*node_.inputs[1]);
        Result* scores =
            &rewriter_.add(MatMul{}, {&rewriter_.extend(*queries.rows, -1, depth_),
                                      &rewriter_.extend(rewriter_.transpose(*keys.rows), -2, depth_)});
        for (const auto& [function, scale] : queries.scales)
            scores = &rewriter_.apply(function, {scores, scale});
        for (const auto& [function, scale] : keys.scales)
            scores = &rewriter_.apply(function, {scores, &rewriter_.transpose(*scale)});
        Result& scale = rewriter_.scalar(node_.as<Attention>()->scale, scores->layout.element);
        return rewriter_.apply(Function::multiply, {scores, &scale});
    }

    Result& attend(Result& scores) {
        Result& weights = rewriter_.add(Softmax{-1}, {&scores});
        Result& value = *node_.inputs[2];
        const Node* const user = node_.output().sole_user();
        if (!user || !user->is<Permute>() || user->as<Permute>()->order.back() != node_.output().rank() - 2)
            return rewriter_.add(MatMul{}, {&weights, &value});
        // A matmul stores only rows well, and the model goes on with the columns.
        return rewriter_.transpose(
            rewriter_.add(MatMul{}, {&rewriter_.transpose(value), &rewriter_.transpose(weights)}));
    }

    /// Taking off the mask's peak leaves each row a score that halves can hold. Where all keys are masked, a
    /// softmax gives NaN and the primitive zeros.
    Result& attend_under(Result& mask, Result& scores) {
        using enum Function;
        Result& peaks = rewriter_.add(Reduce{Reduction::max, {-1}},
                                      {&rewriter_.reshape(mask, at_rank(mask.shape(), scores.rank()))});
        Result& masked = rewriter_.apply(add, {&rewriter_.cast(scores, mask.layout.element), &mask});
        Result& rows =
            attend(rewriter_.cast(rewriter_.apply(subtract, {&masked, &peaks}), scores.layout.element));
        Result& is_masked =
            rewriter_.apply(equal, {&peaks, &rewriter_.scalar(-INFINITY, peaks.layout.element)});
        return rewriter_.apply(select, {&is_masked, &rewriter_.scalar(0, rows.layout.element), &rows});
    }

    Node& node_;
    Rewriter rewriter_;
    Dimension depth_;
};

}  // namespace

void spell_attention(Compilation& compilation) {
    compilation.graph.for_each([&](Node& node) {
        if (!node.is<Attention>()) return;
        const std::optional<FittedHeads> heads = fitted_heads(compilation, node);
        if (is_better_spelt(compilation, node, heads))
            Speller(compilation.graph, node, heads ? heads->depth : node.inputs[0]->shape().back()).spell();
    });
}

}  // namespace clarion
