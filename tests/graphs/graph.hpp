#pragma once

// A graph test is only a graph. The runner (runner.cpp) owns inputs, reference, variants and tolerances.

#include "core/device_profile.hpp"

#include <clarion/clarion.hpp>

#include <functional>

namespace clarion::testing {

using Sizes = std::map<std::string, Dimension>;

/// Random values are drawn evenly from low up to high.
struct Spread {
    float low = -1;
    float high = 1;
};

/// The same values on every platform. Floats are exact in f16, so that every precision starts from the same.
Tensor random_tensor(const TensorType& type, Spread spread, std::size_t seed);

class Graph {
public:
    /// An input with other values in each run.
    Value input(const Shape& shape, Spread spread = {}, ElementType element = ElementType::f32);
    /// An input with these values in each run.
    Value given(const Tensor& values);
    /// A constant, scaled so that a sum over all axes but the first keeps its size.
    Value weights(const Shape& shape);
    Value constant(const Tensor& values) { return add(Constant{values}); }
    Value scalar(float value) { return constant(Tensor(Shape{}, std::vector{value})); }

    Value add(Primitive primitive, const std::vector<Value>& inputs = {});
    Value apply(Function function, const std::vector<Value>& inputs);
    /// A convolution by weights of this shape, with a bias.
    Value convolve(Value image, const Shape& filters, const Convolution& convolution = {});
    /// A rotary embedding of heads that end in these two sizes, as exporters write it.
    Value rotate(Value heads, std::int64_t tokens, std::int64_t width);
    /// A norm over these axes, as exporters spell it.
    Value spelt_norm(Value data, const Integers& axes);

    /// A transposed convolution of 4 x 4 that doubles the image, as the ONNX importer spells it.
    Value transposed_convolution(Value image, std::int64_t filters);

    /// Has every variant compared with the plain build here.
    void check(const std::string& name, Value value) { topology.add_output(name, value); }
    /// Has every variant, the plain build too, compared with these values, in row-major order.
    void expect(const std::string& name, Value value, const std::vector<double>& values);

    bool needs_f64() const;
    /// The input tensors of one run.
    std::map<std::string, Tensor> feed(const Sizes& sizes, std::size_t run) const;

    Topology topology;
    std::map<std::string, std::vector<double>> expected;
    /// The values of the symbols in successive runs of one network.
    std::vector<Sizes> runs = {{}, {}};
    /// Kernels that the graph is meant for. Each is forced even in a quick sweep, and must then be taken.
    std::vector<std::string> kernels;
    /// The same in f16 and bf16, on those of NVIDIA's cards that have `half_instruction`, and for the
    /// emulation anywhere. The first must join layers, or map a mask.
    std::vector<std::string> half_kernels;
    MatrixInstruction half_instruction = MatrixInstruction::mma_sync;
    /// Forced in every variant, since the graph is too small for them to be chosen.
    std::vector<std::string> forced_throughout;
    /// Beyond a quick sweep, each offer of those kernels is forced too, in f32 and in f16.
    bool tries_every_offer = false;
    /// Every contraction and attention in the graph must take a tensor-core kernel under f16.
    bool suits_tensor_cores = false;
    /// Even a quick sweep on a CPU compiles it as for a GPU with a matrix unit, since only then do some
    /// passes act.
    bool is_rewritten_for_gpus = false;

private:
    std::map<std::string, std::function<Tensor(const Sizes&, std::size_t)>> feeders_;
    std::size_t next_seed_ = 0;
};

/// A window with the same stride, dilation and padding on both axes.
Window square_window(std::int64_t padding, std::int64_t stride = 1, std::int64_t dilation = 1);

bool register_graph_test(const char* suite, const char* name, const char* file, int line,
                         void (*build)(Graph&));

}  // namespace clarion::testing

/// Defines a test, whose body builds `graph`.
#define GRAPH_TEST(suite, name)                                                                              \
    void build_##suite##_##name(Graph& graph);                                                               \
    const bool has_##suite##_##name =                                                                        \
        register_graph_test(#suite, #name, __FILE__, __LINE__, build_##suite##_##name);                      \
    void build_##suite##_##name(Graph& graph)
