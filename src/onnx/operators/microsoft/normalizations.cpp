// Normalisations that take in the sums before them.

#include "onnx/operators/microsoft/microsoft.hpp"

namespace clarion::onnx::microsoft {
namespace {

using enum Function;

float epsilon_of(Call& call) { return call.number("epsilon", 1e-12F); }

Operand layer_norm(Call& call, const Operand& input, const Operand& scale,
                   const std::optional<Operand>& shift) {
    return call.apply("LayerNormalization", {input, scale, shift}, {{"epsilon", epsilon_of(call)}})[0];
}

/// The result, the mean, the inverse of the deviation, and the sum.
Results with_statistics(Call& call, const Operand& result, const Operand& sum, bool is_centered) {
    if (!call.wants_output(1) && !call.wants_output(2)) return {result, sum, sum, sum};
    const Reduce average{Reduction::mean, {-1}};
    const Operand mean = widened(sum).then(average) * (is_centered ? 1 : 0);
    const Operand centered = widened(sum) - mean;
    return {result, mean,
            ((centered * centered).then(average) + epsilon_of(call)).then(sqrt).then(reciprocal), sum};
}

Results lower_skip_layer_norm(Call& call) {
    const Operand sum = plus_input(call, 4, call.input(0)) + call.input(1);
    return with_statistics(call, layer_norm(call, sum, call.input(2), call.optional_input(3)), sum, true);
}

Results lower_skip_rms_norm(Call& call) {
    const Operand sum = plus_input(call, 3, call.input(0)) + call.input(1);
    const Operand result =
        call.apply("RMSNormalization", {sum, call.input(2)}, {{"epsilon", epsilon_of(call)}})[0];
    return with_statistics(call, result, sum, false);
}

/// The second result is the number of tokens of each sequence.
Results lower_embed_layer_norm(Call& call) {
    call.disregard({"mask_index_type"});  // It says only whether the second output is there.
    const Operand tokens = call.input(0);
    require(tokens.rank() == 2, "the tokens {} do not have 2 axes", tokens.shape());
    const auto positions = call.optional_input(8);
    Operand sum = call.input(2).then(Gather{}, {tokens}) +
                  call.input(3).then(
                      Gather{}, {positions ? *positions : call.builder().coordinates(tokens.shape(), 1)});
    if (const auto table = call.optional_input(4); table && call.optional_input(1))
        sum = sum + table->then(Gather{}, {call.input(1)});
    const auto mask = call.optional_input(7);
    const Operand lengths =
        mask ? mask->then(equal, {mask->scalar(1)})
                   .cast(ElementType::i32)
                   .then(Reduce{Reduction::sum, {1}, false})
             : call.builder().size(0).cast(ElementType::i32).then(Broadcast{{tokens.shape()[0]}});
    return {layer_norm(call, sum, call.input(5), call.input(6)), lengths, sum};
}

/// The second result is the image, as the first lays it out.
Results group_norm(Call& call, const Operand& image) {
    const Operand normalized = call.apply(
        "GroupNormalization", {image, call.input(1), call.input(2)},
        {{"num_groups", call.get<std::int64_t>("groups")}, {"epsilon", call.number("epsilon", 1e-5F)}})[0];
    Results results{call.flag("activation") ? normalized.then(swish) : normalized, image};
    if (call.flag("channels_last", true))
        for (Operand& result : results) result = channels_last(result);
    return results;
}

Operand image_at(Call& call, std::size_t index) {
    return call.flag("channels_last", true) ? channels_first(call.input(index)) : call.input(index);
}

Results lower_group_norm(Call& call) { return group_norm(call, image_at(call, 0))[0]; }

Results lower_skip_group_norm(Call& call) {
    Operand sum = image_at(call, 0);
    if (const auto bias = call.optional_input(4)) sum = sum + along_axis(*bias, 1, sum.rank());
    // The skip may have one value for each channel of each image.
    Operand skip = image_at(call, 3);
    while (skip.rank() < sum.rank()) skip = unsqueeze(skip, -1);
    return group_norm(call, sum + skip);
}

}  // namespace

OperatorTable normalization_operators() {
    return {
        {"EmbedLayerNormalization", lower_embed_layer_norm},
        {"GroupNorm", lower_group_norm},
        {"SkipGroupNorm", lower_skip_group_norm},
        {"SkipLayerNormalization", lower_skip_layer_norm},
        {"SkipSimplifiedLayerNormalization", lower_skip_rms_norm},
    };
}

}  // namespace clarion::onnx::microsoft
