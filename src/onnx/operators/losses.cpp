#include "onnx/operators.hpp"

namespace clarion::onnx {
namespace {

using enum Function;

Operand likelihood_loss(Call& call, const Operand& logarithms) {
    const Operand labels = call.input(1).cast(ElementType::i64);
    const auto class_weights = call.optional_input(2);
    Operand weights = class_weights ? class_weights->then(Gather{}, {labels})
                                    : logarithms.scalar(1).then(Broadcast{labels.shape()});
    Operand losses = -item_at(take_along(logarithms, unsqueeze(labels, 1), 1), 1, 0) * weights;
    if (const auto ignored = call.find<std::int64_t>("ignore_index")) {
        const Operand is_ignored = labels.then(equal, {call.builder().size(*ignored)});
        for (Operand* terms : {&weights, &losses})
            *terms = is_ignored.then(select, {terms->scalar(0), *terms});
    }
    const auto reduction = call.choose<std::optional<Reduction>>(
        "reduction", {{"mean", Reduction::mean}, {"sum", Reduction::sum}, {"none", std::nullopt}});
    if (!reduction) return losses;
    const Reduce all{*reduction, axis_range(0, labels.rank()), false};
    return reduction == Reduction::sum ? losses.then(all) : losses.then(all) / weights.then(all);
}

Results lower_likelihood_loss(Call& call) { return likelihood_loss(call, call.input(0)); }

Results lower_cross_entropy(Call& call) {
    const Operand logarithms = log_softmax(call.input(0), 1);
    return {likelihood_loss(call, logarithms), logarithms};
}

}  // namespace

OperatorTable loss_operators() {
    return {
        {"NegativeLogLikelihoodLoss", lower_likelihood_loss},
        {"SoftmaxCrossEntropyLoss", lower_cross_entropy},
    };
}

}  // namespace clarion::onnx
