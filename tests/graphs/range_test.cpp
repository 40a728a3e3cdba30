// The default precision keeps f32's range and its values that are not finite, however it multiplies.

#include "runner.hpp"

#include <cmath>

namespace clarion::testing {
namespace {

constexpr std::int64_t columns = 40;
constexpr float largest = std::numeric_limits<float>::max();

std::vector<float> scaled(std::int64_t count, Spread spread, double scale, std::size_t seed) {
    std::vector<float> values = random_tensor({ElementType::f32, {count}}, spread, seed).to_floats();
    for (float& value : values)
        value = static_cast<float>(value * scale * 0.987654321);  // Fills all its bits.
    return values;
}

/// left * right^T, on the device's own choice of kernel and on the emulated tensor cores.
void expect_product(const std::vector<float>& left, const std::vector<float>& right, double tolerance) {
    const std::int64_t depth = std::ssize(right) / columns;
    const std::int64_t rows = std::ssize(left) / depth;
    std::vector<double> sums(rows * columns);
    for (std::int64_t index = 0; index < rows * columns; ++index)
        for (std::int64_t step = 0; step < depth; ++step)
            sums[index] +=
                double{left[index / columns * depth + step]} * right[index % columns * depth + step];
    const Tensor expected = Tensor::of_doubles({rows, columns}, sums).convert(ElementType::f32);

    Topology topology;
    const Value input = topology.add("left", Input{ElementType::f32, {rows, depth}});
    const Value weights = topology.add("", Constant{Tensor({columns, depth}, right)});
    topology.add_output("product", topology.add("", FullyConnected{}, {input, weights}));
    for (const std::vector<std::string>& forced : {std::vector<std::string>{}, {"contraction_emulated"}}) {
        const Program program(test_engine(), topology, {.forced_kernels = forced});
        Network network(program);
        const Tensors outputs = run(program, network, {{"left", Tensor({rows, depth}, left)}});
        EXPECT_TRUE(is_close(outputs.at("product"), expected, tolerance))
            << rows << " rows, " << program.nodes().at(0).kernel;
    }
}

/// Few rows and many take different parts.
class SplitProducts : public ::testing::TestWithParam<std::int64_t> {
protected:
    static constexpr std::int64_t depth = 72;
    const std::int64_t rows = GetParam();
    const double tolerance = rows < 32 ? 2e-6 : 2e-5;
};

TEST_P(SplitProducts, KeepTheLargestAndSmallValues) {
    for (const auto& [left_scale, right_scale] :
         {std::pair(3e38, 1e-3), std::pair(1e-3, 3e38), std::pair(1e-33, 1e30), std::pair(1e-17, 1e-17)}) {
        std::vector<float> left = scaled(rows * depth, {}, left_scale, 1);
        if (left_scale > 1) left[5] = largest;
        expect_product(left, scaled(columns * depth, {}, right_scale, 2), tolerance);
    }
}

TEST_P(SplitProducts, GiveInfinityAndNanWhereF32Does) {
    std::vector<float> left = scaled(rows * depth, {}, 1, 1);
    std::vector<float> right = scaled(columns * depth, {}, 1, 2);
    left[3] = INFINITY;
    left[depth + 4] = -INFINITY;
    left[2 * depth + 9] = NAN;
    right[3] = 0;
    right[depth + 3] = 1;  // Its low part is 0.
    right[7 * depth + 20] = INFINITY;
    expect_product(left, right, tolerance);
}

TEST_P(SplitProducts, DoNotShrinkLongSums) {
    constexpr std::int64_t long_depth = 8200;
    expect_product(scaled(rows * long_depth, {0, 1}, 1, 1), scaled(columns * long_depth, {0, 1}, 1, 2), 1e-5);
}

INSTANTIATE_TEST_SUITE_P(Rows, SplitProducts, ::testing::Values(3, 33));

}  // namespace
}  // namespace clarion::testing
