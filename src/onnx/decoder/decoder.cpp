#include "onnx/decoder/decoder.hpp"

#include "core/element_type.hpp"
#include "onnx/call.hpp"
#include "onnx/lower.hpp"

namespace clarion::onnx {
namespace {

/// Exporters name the sizes as they please, and do not say how they are related.
void name_sizes(const std::string& name, Input& input) {
    Shape& shape = input.shape;
    if (name == exported::tokens || name == exported::positions) {
        if (shape.size() != 2 || shape[0].is_constant() || shape[1].is_constant())
            refuse("the input '{}' is {}, where generation needs a symbolic batch and length", name, shape);
        shape = {Decoder::batch, Decoder::tokens};
    } else if (name == exported::padding && shape.size() == 2) {
        shape = {Decoder::batch, Decoder::past + Decoder::tokens};
    } else if (shape.size() == 4 && is_float(input.element)) {
        shape[0] = Decoder::batch;
        shape[2] = Decoder::past;
    } else {
        refuse("generation has no value for the input '{}'", name);
    }
}

}  // namespace

Decoder::Decoder(Model model) {
    for (Source& source : model.graph.sources)
        if (auto* const input = std::get_if<Input>(&source.content)) name_sizes(source.name, *input);
    // That only says where a caller keeps the past.
    for (Node& node : model.graph.nodes) node.attributes.erase("sliding_window_cache");
    std::tie(topology, attentions) = lower_with_caches(model);
    for (const std::string& name : {exported::tokens, exported::logits})
        if (!topology.find(name)) refuse("a language model has a tensor '{}', and this has none", name);
    std::ranges::move(find_cached_attentions(topology), std::back_inserter(attentions));
    if (attentions.empty())
        refuse("no attention of the model reads its past; Optimum exports that with the task "
               "text-generation-with-past");
}

}  // namespace clarion::onnx
