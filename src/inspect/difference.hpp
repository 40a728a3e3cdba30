#pragma once

#include <clarion/tensor.hpp>

namespace clarion {

/// ‖result − reference‖ / ‖reference‖, for the worst item along the first axis if there are further axes.
///
/// It is infinite if the shapes differ, if an integer differs, or if an infinity or a NaN is not matched.
double relative_error(const Tensor& result, const Tensor& reference);

}  // namespace clarion
