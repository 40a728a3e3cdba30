// Matrix products.

#include "core/element_type.hpp"
#include "onnx/einsum.hpp"
#include "onnx/operators.hpp"

namespace clarion::onnx {
namespace {

Results lower_matmul(Call& call) { return matrix_product(call.input(0), call.input(1)); }

Results lower_gemm(Call& call) {
    Operand left = call.input(0);
    const Operand right = call.input(1);
    require(left.rank() > 0 && right.rank() == 2, "{} cannot be multiplied by the matrix {}", left.shape(),
            right.shape());
    if (call.flag("transA") && left.rank() > 1) left = transpose(left);
    const bool is_layer = call.flag("transB");
    const float alpha = call.number("alpha", 1);
    const float beta = call.number("beta", 1);
    const auto bias = call.optional_input(2);

    const bool is_fully_connected = is_layer && is_float(left.element());
    if (is_fully_connected && alpha == 1 && beta == 1 && bias && bias->shape() == Shape{right.shape()[0]})
        return left.then(FullyConnected{}, {right, *bias});
    const Operand product = (is_fully_connected ? left.then(FullyConnected{}, {right})
                                                : matrix_product(left, is_layer ? transpose(right) : right)) *
                            alpha;
    return bias && beta != 0 ? product + *bias * beta : product;
}

/// Each row is multiplied by a copy of each matrix that it selects.
Results lower_grouped_matmul(Call& call) {
    const Operand rows = call.input(0);
    const Operand choices = call.input(2);
    require(rows.rank() == 2 && choices.rank() == 2, "the input and the indices need 2 axes");
    const Operand matrices = call.input(1).then(Gather{}, {choices});
    const Operand product = item_at(matrix_product(unsqueeze(unsqueeze(rows, 1), 1),
                                                   call.flag("transB") ? transpose(matrices) : matrices),
                                    2, 0);
    const auto bias = call.optional_input(3);
    return bias ? product + bias->then(Gather{}, {choices}) : product;
}

Results lower_einsum(Call& call) { return einsum(call.get<std::string>("equation"), call.inputs()); }

/// By Bird's method, which needs only products. It has no pivoting, and so suits only small matrices.
Results lower_determinant(Call& call) {
    using enum Function;
    constexpr std::int64_t largest_side = 4;
    const Operand matrix = call.input(0);
    const Dimension& side = matrix.shape()[resolve_axis(-2, matrix.rank())];
    require(side == matrix.shape().back(), "{} holds no square matrix", matrix.shape());
    if (!side.is_constant() || side.value() > largest_side)
        refuse("the side {} is above the limit of {}", side, largest_side);
    const Operand row = call.builder().coordinates({side, side}, 0);
    const Operand column = call.builder().coordinates({side, side}, 1);
    const auto where = [&](Function comparison, const Operand& values) {
        return column.then(comparison, {row}).then(select, {values, values.scalar(0)});
    };
    Operand result = matrix;
    for (std::int64_t step = 1; step < side.value(); ++step) {
        const Operand diagonal = where(equal, result).then(Reduce{Reduction::sum, {-1}});
        const Operand later = diagonal.then(Cumulate{.axis = -2, .exclusive = true, .reverse = true});
        result = matrix_product(where(equal, later) - where(greater, result), matrix);
    }
    return item_at(item_at(result, -1, 0), -1, 0);
}

}  // namespace

OperatorTable contraction_operators() {
    return {
        {"Det", lower_determinant}, {"Einsum", lower_einsum},
        {"Gemm", lower_gemm},       {"GroupedMatMul", lower_grouped_matmul},
        {"MatMul", lower_matmul},
    };
}

}  // namespace clarion::onnx
