#include "api/generation/windows.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"

#include <clarion/network.hpp>

#include <numeric>

namespace clarion {
namespace {

using onnx::Decoder;

/// The first of them has a token after it, which it must not see.
constexpr std::int64_t probe_tokens = 2;

std::string mask_name(Value mask) { return fmt::format("mask#{}.{}", mask.node, mask.output); }

std::map<std::string, Tensor> compute_masks(const Engine& engine, const Decoder& decoder,
                                            std::int64_t context) {
    Topology topology = decoder.topology;
    CompileOptions options{.precision = Precision::f32, .disabled_optimizations = {"chain"}};
    for (const onnx::CachedAttention& attention : decoder.attentions)
        for (const Value mask : attention.masks) {
            if (topology.find(mask_name(mask))) continue;
            topology.add_name(options.outputs.emplace_back(mask_name(mask)), mask);
        }
    if (options.outputs.empty()) return {};
    const Bindings sizes{{Decoder::batch.to_string(), 1},
                         {Decoder::tokens.to_string(), probe_tokens},
                         {Decoder::past.to_string(), context - probe_tokens}};
    for (const Port& input : topology.inputs())
        if (const Shape shape = substitute(input.type.shape, sizes); is_constant(shape))
            options.shapes[input.name] = shape;

    Network network(Program(engine, topology, options));
    for (const Port& input : topology.inputs()) {
        if (input.type.shape.size() != 2) continue;  // Of the past, only the length matters.
        const Shape& shape = options.shapes.at(input.name);
        Integers values(shape[1].value(), input.name == onnx::exported::padding ? 1 : 0);
        if (input.name == onnx::exported::positions)
            std::iota(values.begin(), values.end(), context - probe_tokens);
        network.set_input(input.name,
                          engine.upload(Tensor::of_integers(shape, values).convert(input.type.element)));
    }
    network.run();
    std::map<std::string, Tensor> masks;
    for (const std::string& name : options.outputs) masks.emplace(name, network.output(name).read());
    return masks;
}

/// Whether each of the probe's tokens sees each position.
using Sight = std::array<std::vector<bool>, probe_tokens>;

void restrict_sight(Sight& sight, const Tensor& mask) {
    constexpr float hopeless = -1e4;
    const std::vector<float> values = mask.to_floats();
    const std::size_t context = sight[0].size();
    const bool is_condition = mask.type().element == ElementType::boolean;
    const auto is_bias = [&](float value) { return !is_condition && value != 0 && value > hopeless; };
    if ((values.size() != context && values.size() != context * probe_tokens) ||
        std::ranges::any_of(values, is_bias))
        fail(ErrorCode::unsupported,
             "generation cannot add a bias to the scores of attention, as the model does");
    for (std::size_t token = 0; token < sight.size(); ++token)
        for (std::size_t position = 0; position < context; ++position)
            if ((values[(token * context + position) % values.size()] == 0) == is_condition)
                sight[token][position] = false;
}

}  // namespace

void settle_windows(const Engine& engine, Decoder& decoder, std::int64_t context) {
    const std::map<std::string, Tensor> masks = compute_masks(engine, decoder, context);
    for (onnx::CachedAttention& attention : decoder.attentions) {
        if (attention.masks.empty()) continue;
        Sight sight;
        sight.fill(std::vector(context, true));
        for (const Value mask : attention.masks) restrict_sight(sight, masks.at(mask_name(mask)));
        const std::int64_t window = std::ranges::count(sight.back(), true);
        for (std::int64_t token = 0; token < probe_tokens; ++token)
            for (std::int64_t position = 0; position < context; ++position) {
                const std::int64_t distance = context - probe_tokens + token - position;
                if (sight[token][position] != (distance >= 0 && distance < window))
                    fail(ErrorCode::unsupported, "the model's attention is not causal");
            }
        attention.primitive.window = window < context ? window : 0;
    }
}

}  // namespace clarion
