// Flash attention keeps a head in registers or local memory. A head that is too wide for that has so much
// arithmetic for each score that storing the scores costs little, and two matmuls do it at full speed.

#include "compiler/passes/half_tensor_cores.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// The widest heads that any portable kernel takes, and that NVIDIA's take in f16 and bf16.
constexpr double widest_portable_head = 256;
constexpr double widest_tensor_core_head = 512;

bool is_better_spelt(const Compilation& compilation, const Node& node) {
    const DeviceProfile& device = compilation.target.device;
    const Shape& queries = node.inputs[0]->shape();
    const Shape& values = node.inputs[2]->shape();
    const bool has_tensor_cores =
        meets_half_tensor_cores(compilation, *node.inputs[0]) && device.has(MatrixInstruction::mma_sync);
    const double head = std::max(typical(queries.back()), typical(values.back()));
    const double scores = typical(element_count({queries.begin(), queries.end() - 1}) * values.end()[-2]);
    return head > (has_tensor_cores ? widest_tensor_core_head : widest_portable_head) &&
           scores * size_of(ElementType::f32) <= device.max_allocation / 2.0;
}

}  // namespace

void spell_attention(Compilation& compilation) {
    compilation.graph.for_each([&](Node& node) {
        // Under a mask, a softmax would give NaN where the primitive gives zeros.
        if (!node.is<Attention>() || node.inputs.size() == 4 || !is_better_spelt(compilation, node)) return;
        Rewriter rewriter(compilation.graph, node);
        Result& products = rewriter.add(MatMul{}, {node.inputs[0], &rewriter.transpose(*node.inputs[1])});
        Result& scale = rewriter.scalar(node.as<Attention>()->scale, products.layout.element);
        Result& weights =
            rewriter.add(Softmax{-1}, {&rewriter.apply(Function::multiply, {&products, &scale})});
        rewriter.finish(rewriter.add(MatMul{}, {&weights, node.inputs[2]}));
    });
}

}  // namespace clarion
