#pragma once

#include <clarion/dimension.hpp>

namespace clarion {

/// The size that is not 1, of two that are equal unless one is. The order and the repetition of operands
/// leave no trace in the formula, so it stays short however often the same sizes meet.
Dimension broadcast(const Dimension& left, const Dimension& right);

}  // namespace clarion
