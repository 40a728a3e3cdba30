#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>

namespace clarion {

/// Gives the seconds since some fixed moment. Tests pass a clock of their own.
using Clock = std::function<double()>;

inline double steady_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Measures the time since its construction.
class Stopwatch {
public:
    double seconds() const { return steady_seconds() - start_; }
    double milliseconds() const { return seconds() * 1e3; }

private:
    double start_ = steady_seconds();
};

/// The seconds that a call of `action` takes on the host.
double time_of(auto&& action) {
    const Stopwatch stopwatch;
    action();
    return stopwatch.seconds();
}

/// The best of a few measurements, for probes that must be quick.
inline double least_of(const std::function<double()>& measure) {
    constexpr int repeats = 5;
    double least = INFINITY;
    for (int repeat = 0; repeat < repeats; ++repeat) least = std::min(least, measure());
    return least;
}

}  // namespace clarion
