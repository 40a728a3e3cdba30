// Copies what a decoder's logits need into a new topology, with other attentions and other inputs.

#include "core/shape_rules.hpp"
#include "core/topology.hpp"
#include "core/utility.hpp"
#include "onnx/decoder/decoder.hpp"
#include "onnx/heads.hpp"

namespace clarion::onnx {
namespace {

bool depends_on_past(const Primitive& primitive) {
    const std::string past = Decoder::past.to_string();
    bool depends = false;
    const auto check = Overloaded{
        [&](std::string_view, const Dimension& size) { depends |= size.symbols().contains(past); },
        [&](std::string_view, const Shape& sizes) {
            for (const Dimension& size : sizes) depends |= size.symbols().contains(past);
        },
        [](std::string_view, const auto&) {},
    };
    std::visit([&]<typename Kind>(const Kind& self) { Kind::fields(self, check); }, primitive);
    return depends;
}

class Pager {
public:
    Pager(const Decoder& decoder, const PagedDecoder::Cache& cache, PagedDecoder& result)
        : nodes_(decoder.topology.impl().nodes), cache_(cache), result_(result) {
        for (const CachedAttention& attention : decoder.attentions)
            attentions_[attention.result.node] = &attention;
        const Value logits = *decoder.topology.find(exported::logits);
        const std::vector<bool> is_needed = needed_for(logits);
        for (std::size_t index = 0; index < nodes_.size(); ++index) {
            if (!is_needed[index]) continue;
            const std::size_t first_step = builder_.steps().size();
            const Operand copy =
                copies_.emplace(index, at_node(nodes_[index].name, [&] { return copy_of(index); }))
                    .first->second;
            if (copy.value().node >= first_step &&
                !std::holds_alternative<Input>(builder_.steps()[copy.value().node].primitive))
                builder_.steps()[copy.value().node].name = "model/" + nodes_[index].name;
        }
        finish(copies_.at(logits.node));
    }

private:
    Operand input(const std::string& name, ElementType element, const Shape& shape) {
        const Operand operand = builder_.add(Input{element, shape});
        builder_.steps().back().name = name;
        return operand;
    }

    std::vector<Value> inputs_of(std::size_t index) const {
        if (!attentions_.contains(index)) return nodes_[index].inputs;
        std::vector<Value> inputs = attentions_.at(index)->heads;
        std::ranges::copy(attentions_.at(index)->angles, std::back_inserter(inputs));
        return inputs;
    }

    std::vector<bool> needed_for(Value logits) const {
        std::vector<bool> is_needed(nodes_.size());
        is_needed[logits.node] = true;
        for (std::size_t index = nodes_.size(); index-- > 0;)
            if (is_needed[index])
                for (const Value input : inputs_of(index)) is_needed[input.node] = true;
        return is_needed;
    }

    Operand copy_of(std::size_t index) {
        const Topology::Impl::Node& node = nodes_[index];
        const auto inputs = map(inputs_of(index), [&](Value input) { return copies_.at(input.node); });
        if (attentions_.contains(index))
            return attend(attentions_.at(index)->primitive, inputs).cast(node.outputs[0].element);
        if (std::holds_alternative<Input>(node.primitive))
            return stand_in_for(node.name).cast(node.outputs[0].element);
        if (node.outputs.size() > 1 || std::holds_alternative<Condition>(node.primitive) ||
            std::holds_alternative<ReadSizes>(node.primitive))
            refuse("generation cannot run a {}", name_of(node.primitive));
        if (const auto* const range = std::get_if<Range>(&node.primitive)) return count_from_length(*range);
        if (depends_on_past(node.primitive))
            refuse("it depends on the length of the past, outside any attention that generation knows");
        return builder_.add(node.primitive, inputs);
    }

    Operand stand_in_for(const std::string& name) {
        if (name == exported::tokens) return tokens_;
        if (name != exported::positions)
            refuse("the model uses this input outside any attention that generation knows");
        return lengths().reshape({Decoder::batch, 1}) + builder_.coordinates({Decoder::tokens}, 0);
    }

    /// Those of skipped sequences are 0.
    Operand lengths() const { return lengths_.cast(ElementType::i64).then(Function::relu); }

    /// A model without an input for its positions counts them from the length of its past.
    Operand count_from_length(Range range) {
        if (!depends_on_past(range)) return builder_.add(range);
        range.start = range.start - Decoder::past;
        if (depends_on_past(range)) refuse("it counts the past, outside any attention that generation knows");
        result_.takes_batches = false;
        return builder_.add(range) + lengths().slice(0, 0, 1);
    }

    Operand attend(const PagedAttention& attention, const std::vector<Operand>& inputs) {
        const Shape& keys = inputs[1].shape();
        const Port& cache = result_.caches.emplace_back(
            Port{fmt::format("cache_{}", result_.caches.size()),
                 {cache_.element, {Dimension::symbol("pages"), keys[1], 2, cache_.page_size, keys[3]}}});
        std::vector others{swap_heads_and_positions(inputs[1]), swap_heads_and_positions(inputs[2]),
                           input(cache.name, cache.type.element, cache.type.shape), lengths_, table_};
        others.insert(others.end(), inputs.begin() + 3, inputs.end());
        if (inputs.size() > 3) result_.context = std::min(result_.context, inputs[3].shape()[0].value());
        return swap_heads_and_positions(swap_heads_and_positions(inputs[0]).then(attention, others));
    }

    /// The compiler moves the slice up, so that only the last token's logits are computed.
    void finish(const Operand& logits) {
        if (logits.rank() != 3) refuse("the logits are {}, not [batch, tokens, vocabulary]", logits.shape());
        const Shape& shape = logits.shape();
        const Operand last =
            logits.cast(ElementType::f32).slice(1, shape[1] - 1, 1).reshape({shape[0], shape[2]});
        const Operand drawn =
            last.then(Sample{}, {input(PagedDecoder::settings, ElementType::f32, {Decoder::batch, 4})});
        result_.topology = builder_.to_topology();
        result_.topology.add_output(PagedDecoder::logits, last.value());
        result_.topology.add_output(PagedDecoder::drawn, drawn.value());
    }

    const std::vector<Topology::Impl::Node>& nodes_;
    const PagedDecoder::Cache& cache_;
    PagedDecoder& result_;
    Builder builder_;
    Operand tokens_ = input(PagedDecoder::tokens, ElementType::i64, {Decoder::batch, Decoder::tokens});
    Operand lengths_ = input(PagedDecoder::lengths, ElementType::i32, {Decoder::batch});
    Operand table_ = input(PagedDecoder::table, ElementType::i32, {Decoder::batch, cache_.most_pages});
    /// Both by the decoder's node.
    std::map<std::size_t, const CachedAttention*> attentions_;
    std::map<std::size_t, Operand> copies_;
};

}  // namespace

PagedDecoder::PagedDecoder(const Decoder& decoder, const Cache& cache) {
    const Pager pager(decoder, cache, *this);
}

}  // namespace clarion::onnx
