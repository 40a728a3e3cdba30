// The tools that find a faulty node, on faults that the driver plants.

#include "inspect/bisect.hpp"
#include "tests/robustness/support.hpp"

#include <cmath>

namespace clarion::testing {
namespace {

/// Ten residual blocks of five nodes. Only the seventh has 56 hidden features.
Topology fifty_nodes() {
    Topology topology;
    Value value = topology.add("x", Input{ElementType::f32, {24, 16}});
    for (int block = 0; block < 10; ++block) {
        const auto add = [&](const char* name, const Primitive& primitive, const std::vector<Value>& inputs) {
            return topology.add(name + std::to_string(block), primitive, inputs);
        };
        const int hidden = block == 6 ? 56 : 32;
        const Value widened =
            add("widen", MatMul{}, {value, add("up", Constant{noise({16, hidden}, block, 0.4)}, {})});
        const Value bent = add("bend", Pointwise{Function::relu}, {widened});
        const Value narrowed =
            add("narrow", MatMul{}, {bent, add("down", Constant{noise({hidden, 16}, block, 0.3)}, {})});
        value = add("norm", Normalize{{1}}, {add("sum", Pointwise{Function::add}, {value, narrowed})});
    }
    topology.add_output("y", value);
    return topology;
}

TEST(Verify, NamesTheNodeAndTheKernelOfAPlantedFault) {
    Mischief mischief;
    mischief.edit_source = [](std::string& source) {
        edit_kernels(source, "contraction_tiled", "#define DEPTH 56", "#define DEPTH 56", "#define DEPTH 48");
    };
    const Verdict verdict = verify(fresh_engine(), fifty_nodes(), {.forced_kernels = {"contraction_tiled"}},
                                   {{"x", noise({24, 16})}});
    EXPECT_FALSE(verdict.passed);
    EXPECT_EQ(verdict.node, "narrow6") << verdict.explanation;
    EXPECT_EQ(verdict.kernel, "contraction_tiled");
    EXPECT_EQ(verdict.optimization, "");
}

TEST(Verify, NamesTheOptimizationOfAPlantedFault) {
    Topology topology = classifier();
    topology.add_output("z", topology.add("wave", Pointwise{Function::sin}, {*topology.find("product")}));
    Mischief mischief;
    // Only fusion puts a sine into a contraction.
    mischief.edit_source = [](std::string& source) {
        edit_kernels(source, "contraction", "SIN(", "SIN(", "COS(");
    };
    const Verdict verdict = verify(fresh_engine(), topology, {.outputs = {"z"}}, {{"x", noise({24, 16})}});
    EXPECT_EQ(verdict.node, "wave") << verdict.explanation;
    EXPECT_EQ(verdict.optimization, "fuse");
    EXPECT_EQ(verdict.kernel, "");
}

TEST(Verify, BisectionFindsAnyNodeInFewSteps) {
    const Topology topology = fifty_nodes();
    for (const char* name : {"widen0", "bend3", "sum7", "norm9"}) {
        const Value faulty = *topology.find(name);
        int questions = 0;
        const auto is_wrong = [&](Value value) { return ++questions > 0 && value.node >= faulty.node; };
        EXPECT_EQ(first_wrong_value(topology, *topology.find("y"), is_wrong), faulty) << name;
        EXPECT_LE(questions, 8) << name;
    }
}

TEST(Verify, TheErrorIsThatOfTheWorstItem) {
    const Tensor reference({2, 2}, {300, 400, 3, 4});
    EXPECT_NEAR(relative_error(Tensor({2, 2}, {300, 400, 3, 5}), reference), 0.2, 1e-6);
    EXPECT_EQ(relative_error(Tensor({4}, {300, 400, 3, 4}), reference), INFINITY);
    EXPECT_EQ(relative_error(Tensor({2, 2}, {300, 400, 3, NAN}), reference), INFINITY);
    EXPECT_EQ(relative_error(Tensor::of_integers({1}, {1'000'001}), Tensor::of_integers({1}, {1'000'000})),
              INFINITY);
}

TEST(Trace, SummariesTellTheClassesOfValues) {
    const Tensor values({7}, {0, 1e-6F, INFINITY, NAN, -2, 4, 6});
    const ValueSummary summary = summarize_values(values.convert(ElementType::f16));
    EXPECT_EQ(std::tuple(summary.zero, summary.subnormal, summary.infinite, summary.nan, summary.normal),
              std::tuple(1, 1, 1, 1, 3));
    EXPECT_EQ(std::tuple(summary.minimum, summary.maximum, summary.last),
              std::tuple(-2, 6, std::vector<double>{-2, 4, 6}));
    EXPECT_NEAR(summary.mean, 1.6, 1e-5);
    EXPECT_NEAR(summary.deviation, std::sqrt(8.64), 1e-5);
    EXPECT_EQ(summarize_values(values).subnormal, 0);
}

TEST(Trace, RepeatsFindTheNodeThatVaries) {
    Mischief mischief;
    // Each launch spoils its own input for the next.
    mischief.edit_source = [](std::string& source) {
        edit_kernels(source, "", "softmax", "get_group_id(0), scratch);",
                     "get_group_id(0), scratch); if (get_global_id(0) == 0) *(global float*)(input + "
                     "input_offset) += 1;");
    };
    const Engine engine = fresh_engine();
    Network network(Program(engine, classifier(), {.disabled_optimizations = {"chain"}}));
    std::map<std::string, int> varying;
    set_trace(network, TraceOptions{.repeats = 3, .callback = [&](const TraceRecord& record) {
                                        varying[record.node] += record.varying_repeats;
                                    }});
    run(engine, network, noise({24, 16}));
    EXPECT_EQ(varying, (std::map<std::string, int>{{"product", 0}, {"shares", 3}}));

    varying.clear();
    set_trace(network, {});
    run(engine, network, noise({24, 16}));
    EXPECT_TRUE(varying.empty());
}

}  // namespace
}  // namespace clarion::testing
