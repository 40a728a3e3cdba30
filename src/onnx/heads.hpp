#pragma once

// What the attention operators share. Heads are [batch, heads, positions, width], and scores are
// [batch, heads, queries, keys].

#include "onnx/call.hpp"

#include <limits>

namespace clarion::onnx {

/// Between [batch, positions, heads, width] and [batch, heads, positions, width].
Operand swap_heads_and_positions(const Operand& input);
/// From [batch, positions, heads * width].
Operand split_heads(const Operand& input, std::int64_t heads);
Operand merge_heads(const Operand& heads);
/// Repeats each head, so that there are `heads`.
Operand repeat_heads(const Operand& input, const Dimension& heads);
/// The factor of the scores: as stated, or for 0 one over the root of the width.
double scale_for(const Operand& query, float stated);
/// The keys or values of earlier calls, if there are any, and then these.
Operand after(const std::optional<Operand>& past, const Operand& present);

/// Turns pairs of each head's leading elements. The cosines and sines broadcast to [batch, heads, positions,
/// pairs]. A pair is two neighbours if `is_interleaved`, and otherwise one from each half.
Operand rotate(const Operand& heads, const Operand& cosines, const Operand& sines, bool is_interleaved);

/// Scaled dot-product attention. There may be fewer heads of keys and values, each for several queries'
/// heads.
struct DotProductAttention {
    static constexpr float excluded = -std::numeric_limits<float>::infinity();

    Operand query;
    Operand key;
    Operand value;
    float scale = 0;
    /// If positive, a tanh keeps the scores within this before the mask is added.
    float cap = 0;
    /// What is added to the scores.
    std::optional<Operand> mask = {};

    /// 0, 1, ... as i64, shaped to broadcast against the scores.
    Operand query_places() const;
    Operand key_places() const;

    void add(const Operand& bias);
    /// Takes all weight from the keys for which the condition holds.
    void exclude(const Operand& condition);

    /// The scores as multiplied, as capped, as masked, and as weights.
    std::vector<Operand> stages() const;
    Operand result() const;
};

}  // namespace clarion::onnx
