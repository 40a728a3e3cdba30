#pragma once

// A language model as exporters write it, with its past as inputs, and the same over a paged cache.

#include "core/decoding.hpp"
#include "core/shape.hpp"
#include "onnx/decoder/cached_attention.hpp"
#include "onnx/model.hpp"

namespace clarion::onnx {

/// The names that exporters agree on.
namespace exported {
inline const std::string tokens = "input_ids";
inline const std::string positions = "position_ids";
inline const std::string padding = "attention_mask";
inline const std::string logits = "logits";
}  // namespace exported

struct Decoder {
    /// Throws if the model is none.
    explicit Decoder(Model model);

    /// The symbols of the topology.
    static inline const Dimension batch = Dimension::symbol("sequences");
    static inline const Dimension tokens = Dimension::symbol(chunk_symbol);
    static inline const Dimension past = Dimension::symbol("past");

    Topology topology;
    std::vector<CachedAttention> attentions;
};

/// Those that are spelt in standard operators, around a `Concat` of the past and the new keys.
std::vector<CachedAttention> find_cached_attentions(const Topology& topology);

/// One step of generation.
struct PagedDecoder {
    struct Cache {
        ElementType element;
        std::int64_t page_size;
        /// The length of a row of the table.
        std::int64_t most_pages;
    };

    /// The windows of the decoder's attentions must have been settled.
    PagedDecoder(const Decoder& decoder, const Cache& cache);

    /// Inputs: i64 [sequences, tokens]; those of `PagedAttention`; and the settings of `Sample`.
    static inline const std::string tokens = "tokens", lengths = "lengths", table = "table",
                                    settings = "settings";
    /// Outputs, for each sequence's last token: f32 [sequences, vocabulary] and i64 [sequences, 1].
    static inline const std::string logits = "logits", drawn = "drawn";

    Topology topology;
    /// The further inputs, one for each layer.
    std::vector<Port> caches;
    /// False if the model counts its positions in a way that only suits one sequence at a time.
    bool takes_batches = true;
    /// The most tokens that its tables of positions have room for.
    std::int64_t context = INT64_MAX;
};

}  // namespace clarion::onnx
