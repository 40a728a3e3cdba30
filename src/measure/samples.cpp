#include "measure/samples.hpp"

#include "core/errors.hpp"

#include <algorithm>
#include <cmath>

namespace clarion {

// Welford's update, so that a stopping rule can ask for the noise after every sample.
void Samples::add(double value) {
    values_.push_back(value);
    const double distance = value - mean_;
    mean_ += distance / count();
    squared_deviations_ += distance * (value - mean_);
}

std::optional<double> Samples::noise() const {
    constexpr std::int64_t fewest_samples = 5;
    if (count() < fewest_samples) return {};
    return squared_deviations_ == 0 ? 0 : std::sqrt(squared_deviations_ / (count() - 1)) / mean_;
}

double Samples::percentile(double share) const {
    require(!values_.empty(), "nothing was measured");
    std::vector<double> sorted = values_;
    std::ranges::sort(sorted);
    const double rank = share * (count() - 1);
    const double below = std::floor(rank);
    return std::lerp(sorted[below], sorted[std::ceil(rank)], rank - below);
}

}  // namespace clarion
