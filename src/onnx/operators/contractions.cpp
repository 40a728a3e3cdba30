// Matrix products.

#include "onnx/operators.hpp"

namespace clarion::onnx {
namespace {

Results lower_matmul(Call& call) { return call.input(0).then(MatMul{}, {call.input(1)}); }

Results lower_gemm(Call& call) {
    Operand left = call.input(0);
    const Operand right = call.input(1);
    require(left.rank() == 2 && right.rank() == 2, "{} and {} are not both matrices", left.shape(),
            right.shape());
    if (call.flag("transA")) left = left.then(Permute{{1, 0}});
    const bool is_layer = call.flag("transB");
    const float alpha = call.number("alpha", 1);
    const float beta = call.number("beta", 1);
    const auto bias = call.optional_input(2);

    if (is_layer && alpha == 1 && beta == 1 && bias && bias->shape() == Shape{right.shape()[0]})
        return left.then(FullyConnected{}, {right, *bias});
    const Operand product = left.then(is_layer ? Primitive(FullyConnected{}) : MatMul{}, {right}) * alpha;
    return bias && beta != 0 ? product + *bias * beta : product;
}

}  // namespace

OperatorTable contraction_operators() {
    return {
        {"Gemm", lower_gemm},
        {"MatMul", lower_matmul},
    };
}

}  // namespace clarion::onnx
