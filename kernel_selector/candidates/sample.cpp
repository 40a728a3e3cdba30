#include "core/decoding.hpp"
#include "kernel_selector/candidates/candidates.hpp"

namespace clarion {
namespace {

struct SampleParameters {
    Literal blocks, block, run;

    static constexpr std::string_view file = "irregular/sample.cl";
    static void fields(auto& self, auto&& field) {
        field("BLOCKS", self.blocks);
        field("BLOCK", self.block);
        field("RUN", self.run);
    }
};

}  // namespace

Answer sample(const Problem& problem) {
    const auto plan = [&problem] {
        const Grouping groups{{0}, {1}};
        const Layout& logits = problem.inputs[0];
        const std::int64_t items = problem.device.is_cpu ? 1 : usual_items(problem.device);
        KernelBuilder builder(problem, "sample");
        builder.read("logits", 0, logits, groups);
        builder.read("settings", 1, problem.inputs[1], groups);
        builder.read("peaks", 2, problem.inputs[2], groups);
        builder.include(SampleParameters{.blocks = logits.shape[1].value() / sample_block,
                                         .block = sample_block,
                                         .run = widest_vector(logits, groups, 4)});
        builder.epilogue({problem.output.shape, {{}, {}, {0, 1}}}, 1);
        return builder.finish(items, logits.shape[0], items * 8);
    };
    constexpr double latencies = 10;
    return std::vector<Offer>{{"", latencies * problem.device.latency_seconds, plan}};
}

}  // namespace clarion
