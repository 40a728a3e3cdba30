#include "bench/result.hpp"

#include <array>

namespace clarion::bench {
namespace {

/// Collects the figures whose tags start with one prefix.
class Section {
public:
    Section(std::vector<Summary>& summaries, std::string prefix)
        : summaries_(summaries), prefix_(std::move(prefix)) {}

    void add(const std::string& tag, Unit unit, double value, const std::string& heading = "") {
        summaries_.push_back({prefix_ + '/' + tag, heading, unit, value});
    }

    /// Markdown gets the mean and its noise only if there is a heading.
    void add_times(const Samples& samples, const std::string& heading = "") {
        add("samples", Unit::count, samples.count());
        add("mean", Unit::seconds, samples.mean(), heading);
        if (samples.noise()) add("noise", Unit::share, *samples.noise(), heading.empty() ? "" : "Noise");
        add("minimum", Unit::seconds, samples.minimum());
        add("maximum", Unit::seconds, samples.maximum());
    }

    void add_rates(const Result& result, double seconds, bool are_shown) {
        const auto add_rate = [&](const std::string& tag, Unit unit, double amount,
                                  const std::string& heading) {
            if (amount > 0 && seconds > 0) add(tag, unit, amount / seconds, are_shown ? heading : "");
        };
        const double bytes = result.work.input_bytes + result.work.output_bytes;
        add_rate("operation_rate", Unit::operations_per_second, result.work.operations, "Arithmetic");
        if (!result.problem) return;  // A model's ports say little of the memory that it moves.
        add_rate("element_rate", Unit::elements_per_second, result.work.elements, "Elements");
        add_rate("bandwidth", Unit::bytes_per_second, bytes, "Bandwidth");
        if (result.peak_bandwidth > 0)
            add_rate("peak_share", Unit::share, bytes / result.peak_bandwidth, "Of peak");
    }

private:
    std::vector<Summary>& summaries_;
    std::string prefix_;
};

}  // namespace

std::vector<Summary> summarize(const Result& result) {
    std::vector<Summary> summaries;
    if (!result.skipped.empty()) return summaries;
    Section(summaries, "compile").add("time", Unit::seconds, result.compile_seconds);
    if (result.cold) {
        Section section(summaries, "cold");
        section.add_times(result.cold->samples, "Cold");
        section.add_rates(result, result.cold->samples.mean(), true);
    }
    if (result.batch) {
        Section section(summaries, "batch");
        section.add_times(result.batch->samples, "Batch");
        section.add_rates(result, result.batch->samples.mean(), !result.cold);
    }
    if (result.latency) {
        Section section(summaries, "latency");
        section.add_times(result.latency->samples);
        for (const int percent : {50, 90, 99}) {
            const std::string name = 'p' + std::to_string(percent);
            section.add(name, Unit::seconds, result.latency->samples.percentile(percent / 100.0),
                        "Latency " + name);
        }
    }
    if (result.overlapped) {
        Section section(summaries, "overlapped");
        section.add_times(result.overlapped->samples);
        section.add("run_rate", Unit::per_second, 1 / result.overlapped->samples.mean(), "Throughput");
    }
    if (result.host_to_host)
        Section(summaries, "host_to_host").add_times(result.host_to_host->samples, "Host to host");
    return summaries;
}

std::string_view symbol_of(Unit unit) {
    constexpr std::array symbols{"", "s", "", "B/s", "FLOP/s", "elem/s", "runs/s"};
    return symbols.at(static_cast<std::size_t>(unit));
}

}  // namespace clarion::bench
