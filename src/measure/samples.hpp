#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace clarion {

/// Repeated measurements of one quantity. The order statistics need at least one.
class Samples {
public:
    void add(double value);

    std::int64_t count() const { return std::ssize(values_); }
    double mean() const { return mean_; }
    /// The standard deviation as a share of the mean. Empty below five samples, which say too little of it.
    std::optional<double> noise() const;

    /// The value that `share` of the samples lie below, interpolated between the two nearest.
    double percentile(double share) const;
    double minimum() const { return percentile(0); }
    double median() const { return percentile(0.5); }
    double maximum() const { return percentile(1); }

private:
    std::vector<double> values_;
    double mean_ = 0;
    double squared_deviations_ = 0;
};

}  // namespace clarion
