// The selector on the profiles of devices that are not here.

#include "compiler/compiler.hpp"
#include "core/utility.hpp"
#include "kernel_selector/program_source.hpp"
#include "profiles.hpp"
#include "survey.hpp"
#include "tests/graphs/graph.hpp"

#include <gtest/gtest.h>

namespace clarion::testing {
namespace {

void expect_fits(const KernelPlan& plan, const DeviceProfile& device) {
    const KernelSource& source = plan.source;
    EXPECT_LE(source.items, device.max_items);
    EXPECT_LE(source.local_bytes, device.local_bytes);
    EXPECT_LE(source.resident_groups * source.local_bytes, device.unit_local_bytes);
    EXPECT_TRUE(!source.needs_sm_90a || device.has(MatrixInstruction::wgmma));
    EXPECT_TRUE(!contains(source.files, "tensor_core/tma.cl") || device.has_tma);
    EXPECT_TRUE(!contains(source.files, "tensor_core/copy_ptx.cl") ||
                device.has(MatrixInstruction::mma_sync));
    if (source.family != "chain") return;
    EXPECT_TRUE(device.groups_may_wait);
    EXPECT_GE(source.resident_groups, 1);
}

std::string kernel_of_large_matmul(const DeviceProfile& device, Precision precision = Precision::f16) {
    Graph graph;
    graph.check("product",
                graph.add(FullyConnected{}, {graph.input({4096, 1024}), graph.weights({1024, 1024})}));
    const CompileOptions options{.precision = precision, .convert_ports = true};
    return compile(graph.topology, {device}, options).nodes.at(0).kernel;
}

TEST(Profiles, EveryPlanFitsItsDevice) {
    for (const auto& [name, device] : named_profiles()) {
        const std::vector<SurveyedPlan> plans = survey_plans(device);
        EXPECT_GT(plans.size(), 500);
        for (const auto& [origin, plan] : plans) {
            SCOPED_TRACE(name + ", " + origin);
            expect_fits(plan, device);
        }
    }
}

TEST(Profiles, EachDeviceGetsItsOwnTier) {
    const std::map<std::string, std::string> tiers{
        {"h200", "contraction_persistent"},      {"rtx-3060", "contraction_mma_sync"},
        {"arc-a770", "contraction_matrix_unit"}, {"max-1100", "contraction_matrix_unit"},
        {"uhd-620", "contraction_tiled"},        {"rx-7900-xtx", "contraction_matrix_unit"},
        {"mi300x", "contraction_matrix_unit"},   {"cpu", "contraction_vector"},
        {"rtx-2060", "contraction_mma_sync"}};
    for (const auto& [name, device] : named_profiles())
        EXPECT_EQ(kernel_of_large_matmul(device), tiers.at(name)) << name;
}

TEST(Profiles, ASmallGpuGetsFlashAttentionAndTilesThatFitItsRegisters) {
    Graph graph;
    const auto heads = [&] { return graph.input({8, 12, 128, 64}); };
    graph.check("attended", graph.add(Attention{0.125F}, {heads(), heads(), heads()}));
    graph.check("product",
                graph.add(FullyConnected{}, {graph.input({4096, 1024}), graph.weights({1024, 1024})}));
    const auto labels = map(compile(graph.topology, {named_profiles().at("uhd-620")}, {}).nodes,
                            [](const NodeInfo& node) { return node.kernel + " " + node.parameters; });
    EXPECT_TRUE(contains(labels, "attention_tiled rows=64")) << join(labels);
    EXPECT_TRUE(contains(labels, "contraction_tiled tile=64x64")) << join(labels);
}

TEST(Profiles, ATopOfUnknownCountIsSorted) {
    const Dimension count = Dimension::symbol("count");
    for (const Dimension& length : {Dimension(100000), count}) {
        Graph graph;
        graph.input({count});
        graph.check("best", graph.add(TopIndices{0, count}, {graph.input({length})}));
        for (const auto& [name, device] : named_profiles())
            EXPECT_EQ(compile(graph.topology, {device}, {}).nodes.at(0).kernel, "top_sort") << name;
    }
}

TEST(Profiles, F32IsSplitOnlyByDefaultAndWhereThatIsFaster) {
    const DeviceProfile& h200 = named_profiles().at("h200");
    EXPECT_EQ(kernel_of_large_matmul(h200, Precision::model), "contraction_wgmma");
    EXPECT_EQ(kernel_of_large_matmul(h200, Precision::f32), "contraction_tiled");
    EXPECT_EQ(kernel_of_large_matmul(h200, Precision::tf32), "contraction_persistent");
    EXPECT_EQ(kernel_of_large_matmul(h200, Precision::bf16), "contraction_persistent");
    EXPECT_EQ(kernel_of_large_matmul(named_profiles().at("rtx-3060"), Precision::model), "contraction_tiled");
}

TEST(Profiles, FeaturesAreSeparateFacts) {
    DeviceProfile device = named_profiles().at("h200");
    device.has_tma = false;
    EXPECT_EQ(kernel_of_large_matmul(device), "contraction_wgmma");
    device.matrix_instructions.erase(MatrixInstruction::wgmma);
    EXPECT_EQ(kernel_of_large_matmul(device), "contraction_mma_sync");

    Graph graph;
    graph.check("result", graph.add(Softmax{1}, {graph.add(Softmax{0}, {graph.input({64, 64})})}));
    EXPECT_EQ(compile(graph.topology, {device}, {}).steps.size(), 1);
    device.groups_may_wait = false;
    EXPECT_GT(compile(graph.topology, {device}, {}).steps.size(), 1);
}

}  // namespace
}  // namespace clarion::testing
