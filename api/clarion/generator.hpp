#pragma once

#include <clarion/program.hpp>

namespace clarion {

/// How a sequence goes on.
struct Sampling {
    /// The most tokens to generate. Any number ends where the context does.
    std::int64_t max_tokens = INT64_MAX;
    /// Each ends the sequence, as its last token.
    Integers stop_tokens;
    /// 0 takes the likeliest token.
    float temperature = 0;
    /// Only so many of the likeliest tokens can be drawn. 0 means all.
    std::int64_t top_k = 0;
    /// Of those, only the fewest that together are this likely.
    float top_p = 1;
    /// The same seed draws the same tokens.
    std::int64_t seed = 0;

    static void fields(auto& self, auto&& field) {
        field("max_tokens", self.max_tokens);
        field("stop_tokens", self.stop_tokens);
        field("temperature", self.temperature);
        field("top_k", self.top_k);
        field("top_p", self.top_p);
        field("seed", self.seed);
    }
};

/// A language model on a device, with a pool of pages for the KV caches of its sequences. Thread-safe; copies
/// refer to the same generator.
class CLARION_API Generator {
public:
    /// Reads a decoder that takes and gives its past, as ONNX Runtime GenAI's builder and Optimum export it.
    /// `context` is the most tokens of one sequence. The options cannot choose shapes, outputs or states.
    Generator(const Engine& engine, const std::filesystem::path& onnx_file, std::int64_t context,
              const CompileOptions& options = {});

    std::int64_t vocabulary() const;

    struct Impl;
    const std::shared_ptr<Impl>& impl() const { return impl_; }

private:
    std::shared_ptr<Impl> impl_;
};

/// One text, and its pages of a generator's cache. Sequences that have been started advance together,
/// whichever is asked for a token. One thread at a time may use a sequence. A call that throws leaves it
/// usable.
class CLARION_API Sequence {
public:
    explicit Sequence(const Generator& generator);
    Sequence(Sequence&& other) noexcept;
    Sequence& operator=(Sequence&& other) noexcept;
    ~Sequence();

    /// Makes `tokens` the whole text, and starts to continue it. It reads only those after the beginning that
    /// it holds already, or else the last one, and gives their number.
    std::int64_t start(const Integers& tokens, const Sampling& sampling = {});
    /// Blocks for the next token. Empty after a stop token, `max_tokens` or a cancel. Throws if the context
    /// is full before that.
    std::optional<std::int64_t> next();
    /// Ends what `start` began. Any thread may call it. A `start` under way throws `ErrorCode::cancelled`.
    void cancel();
    /// Reads `tokens` as `start` does, and gives the scores of the token after them.
    std::vector<float> logits(const Integers& tokens);

    struct Impl;

private:
    std::unique_ptr<Impl> impl_;
};

}  // namespace clarion
