#include "onnx/heads.hpp"

#include "core/element_type.hpp"
#include "onnx/idioms.hpp"

#include <cmath>

namespace clarion::onnx {

using enum Function;

Operand swap_heads_and_positions(const Operand& input) { return input.then(Permute{{0, 2, 1, 3}}); }

Operand split_heads(const Operand& input, std::int64_t heads) {
    const Shape& shape = input.shape();
    require(input.rank() == 3 && heads > 0, "{} cannot be split into {} heads", shape, heads);
    return swap_heads_and_positions(
        input.reshape({shape[0], shape[1], heads, floor_divide(shape[2], heads)}));
}

Operand merge_heads(const Operand& heads) { return merge_axes(swap_heads_and_positions(heads), 2, 4); }

Operand repeat_heads(const Operand& input, const Dimension& heads) {
    const Shape& shape = input.shape();
    if (shape[1] == heads) return input;
    return input.reshape({shape[0], shape[1], 1, shape[2], shape[3]})
        .then(Broadcast{{floor_divide(heads, shape[1]), 1, 1}})
        .reshape({shape[0], heads, shape[2], shape[3]});
}

double scale_for(const Operand& query, float stated) {
    if (stated != 0) return stated;
    const Dimension& width = query.shape().back();
    if (!width.is_constant()) throw SymbolicSize("the size of a head must be constant");
    return 1 / std::sqrt(static_cast<double>(width.value()));
}

Operand after(const std::optional<Operand>& past, const Operand& present) {
    return past ? past->then(Concat{2}, {present}) : present;
}

Operand rotate(const Operand& heads, const Operand& cosines, const Operand& sines, bool is_interleaved) {
    const Dimension& width = heads.shape()[3];
    const Dimension& pairs = cosines.shape().back();
    const Operand real = heads.slice(3, 0, pairs, is_interleaved ? 2 : 1);
    const Operand imaginary = heads.slice(3, is_interleaved ? 1 : pairs, pairs, is_interleaved ? 2 : 1);
    const Operand turned =
        merge_axes(stack({real * cosines - imaginary * sines, real * sines + imaginary * cosines},
                         is_interleaved ? 4 : 3),
                   3, 5);
    return pairs * 2 == width ? turned
                              : concatenate({turned, heads.slice(3, pairs * 2, width - pairs * 2)}, 3);
}

Operand DotProductAttention::query_places() const { return query.builder().coordinates(query.shape(), 2); }

Operand DotProductAttention::key_places() const {
    return key.builder().coordinates(axes_of(key.shape(), 2, 3), 0);
}

void DotProductAttention::add(const Operand& bias) { mask = mask ? *mask + bias : bias; }

void DotProductAttention::exclude(const Operand& condition) {
    mask = condition.then(select, {query.scalar(excluded), mask ? *mask : query.scalar(0)});
}

std::vector<Operand> DotProductAttention::stages() const {
    const double factor = scale_for(query, scale);
    const Operand product = matrix_product(query, transpose(repeat_heads(key, query.shape()[1]))) * factor;
    const Operand capped = cap > 0 ? (product / cap).then(tanh) * cap : product;
    if (!mask) return {product, capped, capped, softmax(capped, -1)};
    const Operand masked = capped + *mask;
    const Operand is_blind = mask->then(Reduce{Reduction::max, {-1}}).then(equal, {mask->scalar(excluded)});
    return {product, capped, masked, is_blind.then(select, {masked.scalar(0), softmax(masked, -1)})};
}

Operand DotProductAttention::result() const {
    const Attention attention{static_cast<float>(scale_for(query, scale))};
    const Operand values = repeat_heads(value, query.shape()[1]);
    if (cap > 0 || !is_float(query.element()))
        return matrix_product(stages().back().cast(value.element()), values).cast(query.element());
    std::vector others{repeat_heads(key, query.shape()[1]), values.cast(query.element())};
    if (mask) others.push_back(*mask);
    return query.then(attention, others);
}

}  // namespace clarion::onnx
