#pragma once

#include "bench/result.hpp"

#include <clarion/program.hpp>

namespace clarion::bench {

struct Method {
    StoppingRules rules;
    bool takes_cold_samples = true;
    bool takes_batches = true;
    /// Whether launches are queued behind a user event.
    bool is_gated = true;
    /// For a model's throughput.
    int networks_in_flight = 2;
};

/// Runs benchmarks on one device. The caller names each result, its state and its device.
class Runner {
public:
    Runner(Engine engine, const Method& method) : engine_(std::move(engine)), method_(method) {}

    Result run(const Problem& problem, CompileOptions options);
    Result run(const Topology& model, const CompileOptions& options,
               const std::map<std::string, Tensor>& inputs) const;

private:
    Engine engine_;
    Method method_;
    std::optional<double> peak_bandwidth_;
};

/// The problem as a graph. Images are channels-last, which is how kernels meet them inside a model.
Topology topology_of(const Problem& problem);

}  // namespace clarion::bench
