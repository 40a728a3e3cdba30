#pragma once

#include "core/operation.hpp"

namespace clarion {

/// Terms that spell a quantisation: round, add a zero point, clamp to the range of a byte, and convert to it.
/// Taken one by one, they would cost a GPU more than the integer product before them.
struct Quantization {
    /// The term that is rounded, or that is divided by `scale` first.
    std::size_t values = 0;
    float scale = 1;
    float zero = 0;
};

/// `term` is the conversion. After a product of integers, whose scales have been moved already, the division
/// is part of the match.
std::optional<Quantization> match_quantization(const Expression& expression, const Term& term);

}  // namespace clarion
