#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/decoding.hpp"

namespace clarion {
namespace {

/// One pointwise kernel takes both factors of so many terms, and a bias.
constexpr std::int64_t most_spelt_terms = 7;

/// True for many sums of a few products, with too few columns to fill a tile.
bool is_thin(const Node& node) {
    constexpr double many_sums = 1 << 12;
    const Result& right = *node.inputs[1];
    if (node.inputs[0]->rank() < 2 || right.rank() < 2) return false;
    const Dimension& depth = node.inputs[0]->shape().back();
    return depth.is_constant() && depth.value() > 0 && depth.value() <= most_spelt_terms &&
           right.shape().end()[-2] == depth && typical(right.shape().back()) <= most_matvec_rows &&
           typical(element_count(node.output().shape())) >= many_sums;
}

/// As pointwise nodes, they fuse into one that reads whole vectors in any layout.
void spell_product(Graph& graph, Node& node) {
    Rewriter rewriter(graph, node);
    Result* sum = nullptr;
    for (std::int64_t step = 0; step < node.inputs[0]->shape().back().value(); ++step) {
        Result& term =
            rewriter.apply(Function::multiply, {&rewriter.add(Slice{-1, step, 1}, {node.inputs[0]}),
                                                &rewriter.add(Slice{-2, step, 1}, {node.inputs[1]})});
        sum = sum ? &rewriter.apply(Function::add, {sum, &term}) : &term;
    }
    rewriter.finish(*sum);
}

}  // namespace

void spell_products(Compilation& compilation) {
    if (compilation.target.device.is_cpu) return;
    compilation.graph.for_each([&](Node& node) {
        if (!node.is_constant && node.is<MatMul>() && is_thin(node)) spell_product(compilation.graph, node);
    });
}

}  // namespace clarion
