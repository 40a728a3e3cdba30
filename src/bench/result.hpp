#pragma once

#include "bench/problem.hpp"
#include "measure/sampling.hpp"

namespace clarion::bench {

/// All that was measured of one benchmark in one state on one device.
struct Result {
    /// A model's file, or the driver and descriptor as they were written.
    std::string benchmark;
    State state;
    std::string device;
    /// Empty for a model.
    std::optional<Problem> problem;
    /// Why there are no measurements, or empty.
    std::string skipped;

    /// The kernels that ran, each once.
    std::vector<std::string> kernels;
    Work work;
    double compile_seconds = 0;
    /// The bytes that the device's largest copy moves in a second, or 0 if that was not measured.
    double peak_bandwidth = 0;

    /// On the device: single runs after the cache was flushed, and runs back to back.
    std::optional<Measurement> cold;
    std::optional<Measurement> batch;
    /// On the host, for a model: from `execute` to its completion; the same with several networks in flight,
    /// for each run; and with the copies of the inputs and outputs.
    std::optional<Measurement> latency;
    std::optional<Measurement> overlapped;
    std::optional<Measurement> host_to_host;
};

enum class Unit {
    count,
    seconds,
    share,
    bytes_per_second,
    operations_per_second,
    elements_per_second,
    per_second
};

/// One figure of a result.
struct Summary {
    /// The figure's lasting name, such as "cold/mean".
    std::string tag;
    /// Empty for one that only CSV and JSON give.
    std::string heading;
    Unit unit = Unit::count;
    double value = 0;
};

std::vector<Summary> summarize(const Result& result);

/// The symbol, such as "B/s". Empty for counts and shares.
std::string_view symbol_of(Unit unit);

}  // namespace clarion::bench
