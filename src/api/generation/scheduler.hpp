#pragma once

#include "api/generation/model.hpp"

#include <clarion/generator.hpp>

#include <atomic>
#include <condition_variable>
#include <deque>

namespace clarion {

/// What a generator knows of one sequence.
struct Text {
    /// The prompt, and what has been drawn since.
    Integers tokens;
    /// How many of them the cache holds, or will when the step under way has ended.
    std::int64_t cached = 0;
    std::vector<std::int32_t> pages;

    Sampling sampling;
    /// How many more may be drawn.
    std::int64_t allowed = 0;
    /// Drawn, and not yet asked for.
    std::deque<std::int64_t> waiting;
    /// What ended it early, to be thrown once those are gone.
    std::exception_ptr failure;
    std::atomic<bool> is_cancelled = false;
};

/// A mutex that serves threads in the order of their arrival, so that one which generates starves no other.
class FairMutex {
public:
    void lock();
    void unlock();

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::uint64_t arrived_ = 0;
    std::uint64_t served_ = 0;
};

/// Decides which sequences take the next step. It keeps one step ahead of the tokens that it has seen, so
/// that the device never waits for the host. Thread-safe.
struct [[gnu::visibility("hidden")]] Generator::Impl {
public:
    Impl(const Engine& engine, const std::filesystem::path& onnx_file, std::int64_t context,
         const CompileOptions& options)
        : model_(engine, onnx_file, context, options) {}

    std::int64_t vocabulary() const { return model_.vocabulary(); }

    void add(Text& text);
    void remove(Text& text) noexcept;
    std::int64_t start(Text& text, const Integers& tokens, const Sampling& sampling);
    std::vector<float> logits(Text& text, const Integers& tokens);
    std::optional<std::int64_t> next(Text& text);

private:
    struct Flight {
        StartedStep step;
        /// By row. Null for one that has been removed.
        std::vector<Text*> texts;
    };

    void check(const Integers& tokens) const;
    std::int64_t keep_beginning(Text& text, const Integers& tokens);
    StartedStep read(Text& text);
    void reserve(Text& text, std::int64_t positions);

    void advance(Text& wanted);
    std::vector<Text*> choose_batch(Text& wanted) const;
    bool can_step(const Text& text) const;
    Flight launch(const std::vector<Text*>& texts, bool follows_flight);
    void land();
    void accept(Text& text, std::int64_t token) const;

    FairMutex mutex_;
    DecoderModel model_;
    std::vector<Text*> texts_;
    /// The steps under way, of which there is at most one between calls.
    std::deque<Flight> flights_;
};

}  // namespace clarion
