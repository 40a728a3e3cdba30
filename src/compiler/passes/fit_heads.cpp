#include "compiler/passes/fit_heads.hpp"

#include "compiler/passes/half_tensor_cores.hpp"
#include "compiler/passes/rewriting.hpp"
#include "core/utility.hpp"

namespace clarion {
namespace {

/// The most columns that a flash attention on tensor cores keeps sums for.
constexpr std::int64_t widest_part = 128;

/// Makes several heads of one, which share its scores and each take a part of its values' columns.
Result& attend_in_parts(Rewriter& rewriter, const Attention& attention, std::vector<Result*> inputs,
                        const FittedHeads& fitted) {
    const std::int64_t rank = inputs[2]->rank();
    const auto with_parts = [&](Result* input) {
        Shape shape = at_rank(input->shape(), rank);
        shape.insert(shape.end() - 2, 1);
        Result& reshaped = rewriter.reshape(*input, shape);
        shape[rank - 2] = fitted.parts;
        return &rewriter.add(Broadcast{shape}, {&reshaped});
    };
    Integers swap = axis_range(0, rank + 1);
    std::swap(swap[rank - 2], swap[rank - 1]);
    Shape split = inputs[2]->shape();
    split.back() = fitted.parts;
    split.emplace_back(fitted.columns);
    Shape whole = inputs[0]->shape();
    whole.back() = fitted.parts * fitted.columns;

    for (std::size_t index = 0; index < inputs.size(); ++index)
        inputs[index] = index == 2 ? &rewriter.add(Permute{swap}, {&rewriter.reshape(*inputs[index], split)})
                                   : with_parts(inputs[index]);
    return rewriter.reshape(rewriter.add(Permute{swap}, {&rewriter.add(attention, inputs)}), whole);
}

}  // namespace

std::optional<FittedHeads> fitted_heads(const Compilation& compilation, const Node& attention) {
    const Result& value = *attention.inputs[2];
    const Shape sizes{attention.inputs[0]->shape().back(), attention.inputs[1]->shape().back(),
                      value.shape().back()};
    if (!is_constant(sizes)) return {};
    const std::int64_t multiple = tensor_core_chunk(compilation, value) > 0 ? 8
                                  : compilation.target.device.is_cpu        ? 1
                                                                            : 4;
    const std::int64_t columns = sizes[2].value();
    const bool splits =
        meets_half_tensor_cores(compilation, value) && columns > widest_part && value.rank() < max_rank;
    const std::int64_t parts = splits ? ceil_divide(columns, widest_part) : 1;
    return FittedHeads{round_up(sizes[0].value(), multiple), parts,
                       round_up(ceil_divide(columns, parts), multiple)};
}

void fit_heads(Compilation& compilation, Node& attention) {
    const std::optional<FittedHeads> fitted = fitted_heads(compilation, attention);
    if (!fitted) return;
    Rewriter rewriter(compilation.graph, attention);
    std::vector<Result*> inputs = attention.inputs;
    for (const std::size_t index : {0, 1, 2})
        inputs[index] = &rewriter.extend(*inputs[index], -1,
                                         index == 2 ? fitted->parts * fitted->columns : fitted->depth);
    if (fitted->parts == 1 && inputs == attention.inputs) return;

    const Attention primitive = *attention.as<Attention>();
    Result& heads = fitted->parts == 1 ? rewriter.add(primitive, inputs)
                                       : attend_in_parts(rewriter, primitive, inputs, *fitted);
    const Shape shape = attention.output().shape();
    if (heads.shape() == shape) return rewriter.finish(heads);
    heads.producer->absorb_name(attention);
    rewriter.finish(rewriter.add(Slice{.axis = -1, .count = shape.back()}, {&heads}));
}

}  // namespace clarion
