#include "inspect/values.hpp"

#include "core/checksum.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "core/utility.hpp"

#include <cmath>
#include <cstring>
#include <limits>
#include <random>

namespace clarion {
namespace {

template <typename Number>
ValueSummary summarize(const std::vector<Number>& values, double smallest_normal) {
    ValueSummary summary;
    std::int64_t finite = 0;
    double squared_deviations = 0;
    for (const double value : values) {
        if (!std::isfinite(value)) {
            ++(std::isnan(value) ? summary.nan : summary.infinite);
            continue;
        }
        ++(value == 0                          ? summary.zero
           : std::abs(value) < smallest_normal ? summary.subnormal
                                               : summary.normal);
        summary.minimum = finite == 0 ? value : std::min(summary.minimum, value);
        summary.maximum = finite == 0 ? value : std::max(summary.maximum, value);
        const double distance = value - summary.mean;
        summary.mean += distance / ++finite;
        squared_deviations += distance * (value - summary.mean);
    }
    if (finite > 0) summary.deviation = std::sqrt(squared_deviations / finite);

    constexpr std::size_t shown = 3;
    const std::size_t first = std::min(shown, values.size());
    summary.first.assign(values.begin(), values.begin() + first);
    summary.last.assign(values.end() - std::min(shown, values.size() - first), values.end());
    return summary;
}

}  // namespace

ValueSummary summarize_values(const Tensor& tensor) {
    const ElementType element = tensor.type().element;
    const double smallest_normal = element == ElementType::f16 ? 0x1p-14 : std::numeric_limits<float>::min();
    ValueSummary summary = is_float(element) ? summarize(tensor.to_floats(), smallest_normal)
                           : element == ElementType::f64
                               ? summarize(values_as<double>(tensor), std::numeric_limits<double>::min())
                           : element == ElementType::u64 ? summarize(values_as<std::uint64_t>(tensor), 1)
                                                         : summarize(tensor.to_integers(), 1);
    summary.hash = checksum(tensor.bytes());
    return summary;
}

Tensor seeded_tensor(const TensorType& type, std::uint64_t seed, double bound, double zeros) {
    // Gigabytes of values would take seconds to make. A prime period lines up with no axis.
    constexpr std::int64_t period = 1'000'003;
    std::mt19937_64 generator(seed);
    const auto uniform = [&] { return static_cast<double>(generator() >> 11) * 0x1p-53; };
    std::vector<float> values(std::min(period, element_count(type.shape).value()));
    for (float& value : values) {
        const double drawn = uniform();
        value = uniform() < zeros ? 0 : is_float(type.element) ? (2 * drawn - 1) * bound : std::round(drawn);
    }
    const Tensor pattern = Tensor({std::ssize(values)}, values).convert(type.element);
    std::vector<std::byte> bytes(byte_count(type).value());
    for (std::size_t at = 0; at < bytes.size(); at += pattern.bytes().size())
        std::memcpy(&bytes[at], pattern.bytes().data(), std::min(pattern.bytes().size(), bytes.size() - at));
    return {type, std::move(bytes)};
}

}  // namespace clarion
