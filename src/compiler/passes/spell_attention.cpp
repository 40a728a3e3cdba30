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

bool is_better_spelt(const Compilation& compilation, const Node& node) {
    const Shape& queries = node.inputs[0]->shape();
    const double scores =
        typical(element_count({queries.begin(), queries.end() - 1}) * node.inputs[2]->shape().end()[-2]);
    if (scores * size_of(ElementType::f32) > compilation.target.device.max_allocation / 2.0) return false;
    const std::optional<FittedHeads> heads = fitted_heads(compilation, node);
    if (!heads) return true;
    if (std::max(heads->depth, heads->columns) <= usual_head) return false;
    const std::string_view kernel = kernel_for(compilation, node, *heads);
    return kernel == "attention_plain" ||
           (kernel == "attention_tiled" && meets_half_tensor_cores(compilation, *node.inputs[0]));
}

Result& attend(Rewriter& rewriter, Result& scores, Result& value) {
    return rewriter.add(MatMul{}, {&rewriter.add(Softmax{-1}, {&scores}), &value});
}

/// Taking off the mask's peak leaves each row a score that halves can hold. Where all keys are masked, a
/// softmax gives NaN and the primitive zeros.
Result& attend_under(Rewriter& rewriter, Result& mask, Result& scores, Result& value) {
    using enum Function;
    Result& peaks = rewriter.add(Reduce{Reduction::max, {-1}},
                                 {&rewriter.reshape(mask, at_rank(mask.shape(), scores.rank()))});
    Result& rows =
        attend(rewriter, rewriter.apply(subtract, {&rewriter.apply(add, {&scores, &mask}), &peaks}), value);
    Result& is_masked = rewriter.apply(equal, {&peaks, &rewriter.scalar(-INFINITY, peaks.layout.element)});
    return rewriter.apply(select, {&is_masked, &rewriter.scalar(0, rows.layout.element), &rows});
}

void spell(Graph& graph, Node& node) {
    Rewriter rewriter(graph, node);
    Result& products = rewriter.add(MatMul{}, {node.inputs[0], &rewriter.transpose(*node.inputs[1])});
    Result& scale = rewriter.scalar(node.as<Attention>()->scale, products.layout.element);
    Result& scores = rewriter.apply(Function::multiply, {&products, &scale});
    rewriter.finish(node.inputs.size() == 4 ? attend_under(rewriter, *node.inputs[3], scores, *node.inputs[2])
                                            : attend(rewriter, scores, *node.inputs[2]));
}

}  // namespace

void spell_attention(Compilation& compilation) {
    compilation.graph.for_each([&](Node& node) {
        if (node.is<Attention>() && is_better_spelt(compilation, node)) spell(compilation.graph, node);
    });
}

}  // namespace clarion
