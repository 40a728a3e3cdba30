#include "onnx/operators/microsoft/microsoft.hpp"

namespace clarion::onnx {
namespace microsoft {
namespace {

Integers order_with_channels_last(std::int64_t rank) {
    require(rank >= 2, "an image has no channels");
    Integers order = other_axes({1}, rank);
    order.push_back(1);
    return order;
}

}  // namespace

Operand channels_first(const Operand& image) {
    return image.then(Permute{inverse_permutation(order_with_channels_last(image.rank()))});
}

Operand channels_last(const Operand& image) {
    return image.then(Permute{order_with_channels_last(image.rank())});
}

Operand plus_input(Call& call, std::size_t index, const Operand& value) {
    const auto term = call.optional_input(index);
    return term ? value + *term : value;
}

}  // namespace microsoft

OperatorTable microsoft_operators() {
    OperatorTable all;
    for (const auto family :
         {microsoft::attention_operators, microsoft::fused_operators, microsoft::normalization_operators,
          microsoft::packed_operators, microsoft::quantized_operators})
        for (const auto& [name, lowering] : family()) all.emplace("com.microsoft." + name, lowering);
    return all;
}

}  // namespace clarion::onnx
