#include "inspect/trials.hpp"

#include "inspect/values.hpp"

#include <cmath>

namespace clarion {
namespace {

using enum ElementType;

class TrialWriter {
public:
    explicit TrialWriter(std::string name) : trial{std::move(name)} {}

    Value given(const Tensor& values) {
        const std::string name = "input " + std::to_string(trial.inputs.size());
        trial.inputs.emplace(name, values);
        return trial.topology.add(name, Input{values.type().element, values.type().shape});
    }
    Value input(const Shape& shape, ElementType element = f32) { return given(seeded({element, shape})); }
    Value weights(const Shape& shape, ElementType element = f32) {
        return add(Constant{seeded({element, shape})});
    }
    Value add(Primitive primitive, const std::vector<Value>& inputs = {}) {
        return trial.topology.add("", std::move(primitive), inputs);
    }
    void check(const std::string& name, Primitive primitive, const std::vector<Value>& inputs) {
        trial.topology.add_output(name, trial.topology.add(name, std::move(primitive), inputs));
    }

    DeviceTrial trial;

private:
    /// Floats are exact in f16, so that every precision starts from the same, and bytes use all their bits.
    Tensor seeded(const TensorType& type) {
        const Tensor numbers = seeded_tensor({f32, type.shape}, ++seed_);
        if (type.element == f32 || type.element == f16) return numbers.convert(f16).convert(type.element);
        std::vector<float> whole = numbers.to_floats();
        for (float& number : whole) number = std::floor(std::abs(number) * 255);
        return Tensor(type.shape, whole).convert(type.element);
    }

    std::uint64_t seed_ = 0;
};

const Window padded{.pads_begin = {1, 1}, .pads_end = {1, 1}};

Value packed_weights(TrialWriter& writer, std::int64_t depth, std::int64_t columns) {
    const Value rows = writer.add(
        Dequantize{4, 32}, {writer.weights({columns, depth / 2}, u8), writer.weights({columns, depth / 32})});
    return writer.add(Permute{{1, 0}}, {rows});
}

void matmuls(TrialWriter& writer) {
    writer.check("matmul", MatMul{}, {writer.input({131, 200}), writer.weights({200, 136})});
}

void byte_matmuls(TrialWriter& writer) {
    writer.check("bytes", WideMatMul{}, {writer.input({67, 144}, u8), writer.weights({144, 72}, u8)});
}

void convolutions(TrialWriter& writer) {
    writer.check("convolution", Convolution{padded},
                 {writer.input({2, 32, 19, 23}), writer.weights({24, 32, 3, 3})});
}

void windows(TrialWriter& writer) {
    const Value image = writer.input({2, 24, 13, 17});
    writer.check("depthwise", Convolution{padded, 24}, {image, writer.weights({24, 1, 3, 3})});
    writer.check("pooling", Pooling{.kernel = {3, 3}, .window = padded}, {image});
}

void vectors(TrialWriter& writer) {
    writer.check("4-bit", MatMul{},
                 {writer.add(RmsNormalize{}, {writer.input({3, 1120})}), packed_weights(writer, 1120, 75)});
}

void attentions(TrialWriter& writer) {
    writer.check("attention", Attention{0.2F},
                 {writer.input({2, 3, 150, 96}), writer.input({2, 3, 77, 96}), writer.input({2, 3, 77, 96}),
                  writer.input({77})});
}

void decoders(TrialWriter& writer) {
    const auto integers = [&](const Shape& shape, const Integers& values) {
        return writer.given(Tensor::of_integers(shape, values).convert(i32));
    };
    writer.check("paged", PagedAttention{0.3F},
                 {writer.input({1, 1, 6, 64}), writer.input({1, 1, 2, 64}), writer.input({1, 1, 2, 64}),
                  writer.input({3, 2, 2, 128, 64}, f16), integers({1}, {300}), integers({1, 3}, {2, 0, 1})});
    writer.check(
        "sample", Sample{},
        {writer.input({1, 1001}), writer.given(Tensor({1, 4}, std::vector{0.5F, 20.0F, 0.9F, 0.6F}))});
}

void rows(TrialWriter& writer) {
    const Value data = writer.input({37, 523});
    writer.check("softmax", Softmax{}, {writer.add(Pointwise{Function::gelu}, {data})});
    writer.check("norm", Normalize{{1}}, {data});
    writer.check("largest", Reduce{Reduction::max, {0}}, {data});
}

void lines(TrialWriter& writer) {
    const Value numbers = writer.input({3, 777}, i32);
    writer.check("sums", Reduce{Reduction::sum, {1}}, {numbers});
    writer.check("running sums", Cumulate{.axis = 1}, {numbers});
    writer.check("best", TopIndices{.count = 9}, {numbers});
    writer.check("scattered", Scatter{1}, {numbers, numbers, writer.input({3, 777}, i32)});
}

void cells(TrialWriter& writer) {
    const Value lengths = writer.given(Tensor::of_integers({2}, {5, 3}));
    writer.check("LSTM", Recurrent{},
                 {writer.input({5, 2, 52}), writer.weights({52, 13}), writer.input({2, 26}), lengths});
}

}  // namespace

void DeviceTrial::feed(const Engine& engine, Network& network) const {
    for (const auto& [port, values] : inputs) network.set_input(port, engine.upload(values));
}

std::vector<DeviceTrial> awkward_trials() {
    std::vector<DeviceTrial> trials;
    for (const auto& [name, write] : {std::pair("matmul", &matmuls),
                                      {"matmul of bytes", &byte_matmuls},
                                      {"convolution", &convolutions},
                                      {"windows", &windows},
                                      {"matrix times vector", &vectors},
                                      {"attention", &attentions},
                                      {"decoding", &decoders},
                                      {"rows", &rows},
                                      {"lines", &lines},
                                      {"recurrent", &cells}}) {
        TrialWriter writer(name);
        write(writer);
        trials.push_back(std::move(writer.trial));
    }
    return trials;
}

DeviceTrial large_trial(bool is_cpu) {
    const std::int64_t batch = is_cpu ? 1 : 16;
    TrialWriter writer("large");
    const Value tokens = writer.input({batch * 256, 1024});
    const Value heads = writer.add(Reshape{{batch, 16, 256, 64}}, {tokens});
    writer.check("matmul", MatMul{}, {tokens, writer.weights({1024, 1024})});
    writer.check("attention", Attention{0.125F}, {heads, heads, heads});
    writer.check("norm", Normalize{{1}}, {tokens});
    writer.check("convolution", Convolution{padded},
                 {writer.input({batch, 128, 56, 56}), writer.weights({128, 128, 3, 3})});
    writer.check("4-bit matrix times vector", MatMul{},
                 {writer.input({1, 4096}), packed_weights(writer, 4096, batch * 1024)});
    return std::move(writer.trial);
}

}  // namespace clarion
