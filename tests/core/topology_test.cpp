// Topologies, and the shape rules that they apply.

#include "tests/support/errors.hpp"

#include <clarion/topology.hpp>

namespace clarion::testing {
namespace {

const Dimension batch = Dimension::symbol("batch");

/// The type that a primitive gives for f32 inputs of these shapes, or else its error.
std::string outcome(const Primitive& primitive, const std::vector<Shape>& shapes) {
    Topology topology;
    std::vector<Value> inputs;
    for (const Shape& shape : shapes)
        inputs.push_back(topology.add(std::to_string(inputs.size()), Input{.shape = shape}));
    try {
        return to_string(topology.type_of(topology.add("node", primitive, inputs)));
    } catch (const Error& error) {
        EXPECT_EQ(error.node(), "node");
        return error.what();
    }
}

struct Case {
    Primitive primitive;
    std::vector<Shape> shapes;
    std::string ending;
};

void check(const std::vector<Case>& cases) {
    for (const auto& [primitive, shapes, ending] : cases) {
        const std::string text = outcome(primitive, shapes);
        EXPECT_TRUE(text.ends_with(ending)) << text << " does not end with " << ending;
    }
}

TEST(ShapeRules, GiveTypes) {
    const Window strided{.strides = {2}, .pads_begin = {1}, .pads_end = {1}};
    check({
        {Convolution{strided, 3}, {{batch, 6, 231}, {45, 2, 3}}, "f32[batch, 45, 116]"},
        {Pooling{PoolingMode::max, {2}, strided, true}, {{1, 1, 5}}, "f32[1, 1, 3]"},
        {Pooling{PoolingMode::max, {3}, strided, true}, {{1, 1, 6}}, "f32[1, 1, 4]"},
        {MatMul{}, {{1, 5, 67}, {batch, 67, 3}}, "f32[batch, 5, 3]"},
        {MatMul{}, {{4}, {2, 4, 3}}, "f32[2, 3]"},
        {MatMul{}, {{4}, {4}}, "f32[]"},
        {FullyConnected{}, {{batch, 7, 4}, {9, 4}, {9}}, "f32[batch, 7, 9]"},
        {Pointwise{Function::less}, {{batch, 1, 0}, {3, 1}}, "bool[batch, 3, 0]"},
        {Reduce{Reduction::sum, {-1, 0}, false}, {{2, 3, 4}}, "f32[3]"},
        {Attention{}, {{2, 5, 8}, {2, batch, 8}, {2, batch, 3}}, "f32[2, 5, 3]"},
        {Concat{-1}, {{2, batch}, {2, 3}}, "f32[2, batch + 3]"},
        {Reshape{{-1, 3}}, {{batch, 6}}, "f32[2 * batch, 3]"},
        {Slice{0, 9, 0}, {{4}}, "f32[0]"},
        {Pad{{1, 0}, {2, 0}}, {{batch, 3}}, "f32[batch + 3, 3]"},
    });
}

TEST(ShapeRules, NameTheFault) {
    check({
        {Convolution{}, {{1, 3, 8}, {4, 2, 3}}, "the image has 3 channels, but the weights take 2"},
        {Convolution{}, {{1, 2, 2}, {4, 2, 3}}, "the window [3] is larger than the padded image [1, 2, 2]"},
        {Convolution{{.strides = {0}}}, {{1, 2, 8}, {4, 2, 3}}, "must be positive"},
        {Convolution{.groups = 3}, {{1, 6, 8}, {4, 2, 3}}, "4 output channels cannot form 3 groups"},
        {MatMul{}, {{2, 3}, {2, 3}}, "[2, 3] cannot be multiplied by [2, 3]"},
        {Pointwise{Function::add}, {{2}, {3}}, "the shapes [2] and [3] do not broadcast"},
        {Pointwise{Function::add}, {{2}}, "it takes 2 inputs, not 1"},
        {Reduce{Reduction::sum, {1, -1}}, {{2, 3}}, "an axis is listed twice"},
        {Softmax{2}, {{2, 3}}, "axis 2 is out of range for rank 2"},
        {Reshape{{-1, -1}}, {{2, 3}}, "[2, 3] cannot be reshaped to [-1, -1]"},
        {Reshape{{-2, -3}}, {{2, 3}}, "has a negative size"},
        {Reshape{Shape(9, 1)}, {{1}}, "is above the limit of 8"},
        {Slice{0, 1, 3, 2}, {{5}}, "3 elements from 1 in steps of 2 leave an axis of 5"},
        {Gather{}, {{5}, {2}}, "the indices are f32, not integers"},
    });
}

TEST(Topologies, ACallThatThrowsChangesNothing) {
    Topology topology;
    const Value input = topology.add("x", Input{.shape = {2}});
    EXPECT_TRUE(fails_with([&] { topology.add("x", Softmax{}, {input}); }, "another node has this name"));
    EXPECT_TRUE(fails_with([&] { topology.add("", Input{}); }, "an input needs a name"));
    EXPECT_TRUE(fails_with([&] { topology.add("y", Softmax{}, {Value{7}}); }, "not part of this topology"));
    EXPECT_FALSE(topology.find("y"));
    EXPECT_EQ(topology.add("y", Softmax{}, {input}).node, 1U);
}

TEST(Topologies, OutputsHaveDistinctNames) {
    Topology topology;
    const Value input = topology.add("x", Input{.shape = {2}});
    topology.add_output("result", input);
    EXPECT_TRUE(fails_with([&] { topology.add_output("result", input); }, "two outputs are named 'result'"));
    EXPECT_EQ(topology.outputs().size(), 1U);
    EXPECT_EQ(topology.find("result"), input);
}

TEST(Topologies, ACopyIsIndependent) {
    Topology topology;
    Topology copy = topology;
    copy.add("x", Input{});
    EXPECT_EQ(copy.inputs().size(), 1U);
    EXPECT_TRUE(topology.inputs().empty());
}

TEST(Tensors, AConversionNeverChangesAnInteger) {
    constexpr std::int64_t large = (std::int64_t{1} << 53) + 1;
    EXPECT_EQ(Tensor::of_integers({}, {large}).convert(ElementType::u64).to_integers(), Integers{large});
    EXPECT_TRUE(
        fails_with([] { Tensor::of_integers({}, {300}).convert(ElementType::u8); }, "300 does not fit u8"));
    EXPECT_TRUE(fails_with([] { Tensor({1}, std::vector{0.5F}).to_integers(); }, "0.5 does not fit i64"));
}

}  // namespace
}  // namespace clarion::testing
