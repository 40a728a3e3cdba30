// Offers for kernels/tensor_core/pair.cl.

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernel_selector/candidates/blocks.hpp"
#include "kernel_selector/candidates/candidates.hpp"
#include "kernel_selector/candidates/window.hpp"

#include <cmath>

namespace clarion {
namespace {

struct PairParameters {
    Size rows;
    Literal keeps_middle;

    static constexpr std::string_view file = "tensor_core/pair.cl";
    static void fields(auto& self, auto&& field) {
        field("ROWS", self.rows);
        field("KEEPS_MIDDLE", self.keeps_middle);
    }
};

Dimension pixels_of(const Problem& problem) {
    return extent(problem.output.shape, pixels_by_channels(problem.output).groups[1]);
}

/// Counted from the assembler's reports.
std::int64_t count_registers(const Blocks& blocks, const WarpTiling& tiling) {
    constexpr std::int64_t loop_registers = 56;
    const WarpTiling one_block{tiling.rows, block_channels, tiling.warps_down, 1};
    return loop_registers + tiling.halves() * 4 * (blocks.expansion_blocks() + 1) +
           one_block.sums_per_item() +
           operand_registers(blocks.problem.layers[0], one_block, tiling.halves()) + tiling.sums_per_item();
}

/// In the terms of separable.cpp. These are assumed, not fitted.
namespace cost {
constexpr double band = 100;
constexpr double product = 60;
constexpr double weights = 30;
constexpr double start_latency = 2500;
constexpr double step_latency = 700;
constexpr double traffic_share = 0.8;
}  // namespace cost

double estimate(const Blocks& blocks, const WarpTiling& tiling, std::int64_t resident) {
    const Problem& problem = blocks.problem;
    const auto matrices = static_cast<double>(blocks.expansion_blocks() + blocks.projection_blocks());
    const double step =
        tiling.halves() / 2.0 * (cost::band + cost::product * matrices) + cost::weights * matrices;
    const double per_unit = groups_per_unit(problem.device, ceil_divide(pixels_of(problem), tiling.rows));
    const double busy = blocks.count() * step * tiling.warps_down / 4;
    const double latency = cost::start_latency + blocks.count() * cost::step_latency;
    const double cycles = std::hypot(per_unit * busy, std::max(1.0, per_unit / resident) * latency);
    return std::hypot(seconds_of_cycles(problem.device, cycles),
                      cost::traffic_share * memory_seconds(problem));
}

KernelPlan plan(const Blocks& blocks, const WarpTiling& tiling, std::int64_t resident) {
    const Problem& problem = blocks.problem;
    const Grouping groups = pixels_by_channels(problem.output).groups;
    const bool keeps_middle = !problem.further_outputs.empty();
    KernelBuilder builder(problem, "contraction_pair");
    builder.read("input", 0, problem.inputs[0], groups);
    if (keeps_middle) builder.write("middle", 1, groups);
    blocks.define(builder, tiling, blocks.count());
    builder.include(PairParameters{.rows = pixels_of(problem), .keeps_middle = keeps_middle});
    KernelPlan result = builder.finish(tiling.items(), ceil_divide(pixels_of(problem), tiling.rows),
                                       blocks.ring_bytes(blocks.count()));
    result.source.resident_groups = resident;
    result.operations = blocks.operations();
    return result;
}

}  // namespace

Answer contraction_pair(const Problem& problem) {
    if (problem.in_megakernel) return Declined{"it cannot be a stage of a megakernel"};
    if (problem.layers.size() != 2) return Declined{"it takes two layers"};
    if (const auto declined = check_blocks(problem, nullptr)) return *declined;

    const Blocks blocks(problem, nullptr);
    std::vector<Offer> offers;
    for (const std::int64_t warps : {4, 8}) {
        for (const std::int64_t bands : {1, 2}) {
            const WarpTiling tiling = blocks.tiling(16 * bands * warps, warps);
            const std::int64_t registers = count_registers(blocks, tiling);
            const std::int64_t resident =
                resident_groups(problem.device, tiling.items(), registers, blocks.ring_bytes(blocks.count()));
            if (registers > most_registers || resident == 0) continue;
            offers.push_back({fmt::format("rows={} warps={}", tiling.rows, warps),
                              estimate(blocks, tiling, resident),
                              [blocks, tiling, resident] { return plan(blocks, tiling, resident); }});
        }
    }
    if (offers.empty()) return Declined{"no tile fits the device's registers and local memory"};
    return offers;
}

}  // namespace clarion
