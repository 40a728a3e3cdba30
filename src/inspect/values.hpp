#pragma once

#include <clarion/inspect.hpp>

#include <algorithm>

namespace clarion {

/// The elements as they are stored, which `Number` must match.
template <typename Number>
std::vector<Number> values_as(const Tensor& tensor) {
    std::vector<Number> values(tensor.bytes().size() / sizeof(Number));
    std::ranges::copy(tensor.bytes(), reinterpret_cast<std::byte*>(values.data()));
    return values;
}

ValueSummary summarize_values(const Tensor& tensor);

/// Values that are the same for the same seed everywhere: floats uniform in ±`bound`, and integers of 0 or 1,
/// which are valid as indices and as masks. About a share `zeros` of them is set to 0.
Tensor seeded_tensor(const TensorType& type, std::uint64_t seed, double bound = 1, double zeros = 0);

}  // namespace clarion
