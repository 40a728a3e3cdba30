#include "measure/sampling.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace clarion {
namespace {

/// Tells when more samples will not lower the noise, because the trial itself varies that much.
class NoiseHistory {
public:
    bool has_settled(double noise) {
        constexpr double tolerance = 0.05;
        constexpr std::int64_t steady_samples = 64;
        if (std::abs(noise - level_) > tolerance * level_) {
            level_ = noise;
            samples_at_level_ = 0;
        }
        return ++samples_at_level_ >= steady_samples;
    }

private:
    double level_ = 0;
    std::int64_t samples_at_level_ = 0;
};

}  // namespace

std::string_view name_of(Stop stop) {
    constexpr std::array names{"converged", "noise settled", "timed out", "ran once", "skipped"};
    return names.at(static_cast<std::size_t>(stop));
}

Measurement measure(const std::function<double()>& trial, const StoppingRules& rules, const Clock& clock) {
    return measure_batches([&](std::int64_t) { return trial(); }, 1, rules, clock);
}

Measurement measure_batches(const std::function<double(std::int64_t)>& batch, std::int64_t largest_batch,
                            const StoppingRules& rules, const Clock& clock) {
    Samples samples;
    const double first = batch(1);
    if (rules.run_once) {
        samples.add(first);
        return {samples, Stop::ran_once};
    }
    if (first < rules.skip_seconds) return {samples, Stop::skipped};

    const double batch_seconds =
        std::min(rules.min_seconds, rules.timeout_seconds) / std::max<std::int64_t>(rules.min_samples, 1);
    const double wanted_runs = first > 0 ? std::ceil(batch_seconds / first) : largest_batch;
    const auto runs = static_cast<std::int64_t>(std::clamp<double>(wanted_runs, 1, largest_batch));

    NoiseHistory history;
    double measured_seconds = 0;
    const double start = clock();
    do {
        const double seconds = batch(runs);
        measured_seconds += seconds;
        samples.add(seconds / runs);

        const double noise = samples.noise().value_or(INFINITY);
        const bool has_settled = samples.noise() && history.has_settled(noise);
        if (samples.count() < rules.min_samples || measured_seconds < rules.min_seconds) continue;
        if (noise <= rules.max_noise) return {samples, Stop::converged};
        if (has_settled) return {samples, Stop::noise_settled};
    } while (clock() - start < rules.timeout_seconds);
    return {samples, Stop::timed_out};
}

}  // namespace clarion
