#include "api/generation/scheduler.hpp"

#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "core/utility.hpp"
#include "device/fork.hpp"

#include <cmath>
#include <random>
#include <utility>

namespace clarion {
namespace {

/// A sequence that nobody asks for its tokens rests once it has so many.
constexpr std::size_t most_waiting = 64;

void check_sampling(const Sampling& sampling) {
    require(sampling.max_tokens >= 0, "max_tokens cannot be {}", sampling.max_tokens);
    require(sampling.temperature >= 0 && std::isfinite(sampling.temperature), "the temperature cannot be {}",
            sampling.temperature);
    require(sampling.top_k >= 0, "top_k cannot be {}", sampling.top_k);
    require(sampling.top_p > 0 && sampling.top_p <= 1, "top_p is above 0 and at most 1, not {}",
            sampling.top_p);
}

/// It depends on nothing else, so a sequence draws the same tokens in any company.
float chance_of(std::int64_t seed, std::int64_t position) {
    std::seed_seq mixer{seed, seed >> 32, position};
    std::array<std::uint32_t, 1> bits{};
    mixer.generate(bits.begin(), bits.end());
    return std::ldexp(static_cast<float>(bits[0] >> 8), -24);
}

/// For a run that adds `count` tokens to the cache.
StepInputs::Row row_of(const Text& text, std::int64_t count) {
    const Sampling& sampling = text.sampling;
    const float chance = sampling.temperature > 0 ? chance_of(sampling.seed, text.cached + count) : 0;
    return {text.cached,
            text.pages,
            {sampling.temperature, static_cast<float>(sampling.top_k), sampling.top_p, chance}};
}

std::int64_t pages_for(std::int64_t positions) { return ceil_divide(positions, PagePool::page_size); }

/// The tokens that the steps under way will draw for it.
std::int64_t in_flight(const Text& text) { return text.cached + 1 - std::ssize(text.tokens); }

void end_with(Text& text, ErrorCode code, const std::string& message) {
    text.allowed = 0;
    text.failure = std::make_exception_ptr(Error(code, message));
}

}  // namespace

void FairMutex::lock() {
    require_unforked();
    std::unique_lock lock(mutex_);
    const std::uint64_t ticket = arrived_++;
    changed_.wait(lock, [&] { return served_ == ticket; });
}

void FairMutex::unlock() {
    const std::scoped_lock lock(mutex_);
    ++served_;
    changed_.notify_all();
}

void Generator::Impl::add(Text& text) {
    const std::scoped_lock lock(mutex_);
    texts_.push_back(&text);
}

void Generator::Impl::remove(Text& text) noexcept {
    try {
        const std::scoped_lock lock(mutex_);
        std::erase(texts_, &text);
        // Whoever takes the pages next lands the step that may still be writing to them, or follows it in its
        // queue.
        for (Flight& flight : flights_) std::ranges::replace(flight.texts, &text, nullptr);
        for (const std::int32_t page : text.pages) model_.pool().give_back(page);
    } catch (const std::exception&) {
        return;  // In a forked child, which can use no page anyway.
    }
}

std::int64_t Generator::Impl::start(Text& text, const Integers& tokens, const Sampling& sampling) {
    check(tokens);
    check_sampling(sampling);
    const std::scoped_lock lock(mutex_);
    const std::int64_t kept = keep_beginning(text, tokens);
    text.sampling = sampling;
    const std::int64_t first = read(text).drawn().front();
    text.allowed = sampling.max_tokens;
    accept(text, first);
    return std::ssize(tokens) - kept;
}

std::vector<float> Generator::Impl::logits(Text& text, const Integers& tokens) {
    check(tokens);
    const std::scoped_lock lock(mutex_);
    keep_beginning(text, tokens);
    return read(text).logits();
}

std::optional<std::int64_t> Generator::Impl::next(Text& text) {
    const std::scoped_lock lock(mutex_);
    while (text.waiting.empty() && text.allowed > 0 && !text.is_cancelled) advance(text);
    if (text.is_cancelled) return {};
    if (text.waiting.empty() && text.failure) std::rethrow_exception(std::exchange(text.failure, {}));
    if (text.waiting.empty()) return {};
    const std::int64_t token = text.waiting.front();
    text.waiting.pop_front();
    return token;
}

void Generator::Impl::check(const Integers& tokens) const {
    require(!tokens.empty(), "a prompt needs at least one token");
    require(std::ssize(tokens) < model_.context(),
            "a prompt of {} tokens leaves no room in the context of {}", tokens.size(), model_.context());
    for (const std::int64_t token : tokens)
        require(token >= 0 && token < vocabulary(), "the token {} is not in the vocabulary of {}", token,
                vocabulary());
}

/// Ends what the text was doing, and cuts its cache back to what it shares with the new tokens.
std::int64_t Generator::Impl::keep_beginning(Text& text, const Integers& tokens) {
    text.is_cancelled = false;
    while (!flights_.empty()) land();
    const std::int64_t shared = std::ranges::mismatch(tokens, text.tokens).in1 - tokens.begin();
    text.cached = std::min({text.cached, shared, std::ssize(tokens) - 1});
    text.tokens = tokens;
    text.allowed = 0;
    text.waiting.clear();
    text.failure = {};
    for (; std::ssize(text.pages) > pages_for(text.cached); text.pages.pop_back())
        model_.pool().give_back(text.pages.back());
    return text.cached;
}

/// Gives the run of the last chunk, which has ended.
StartedStep Generator::Impl::read(Text& text) {
    reserve(text, std::ssize(text.tokens));
    while (true) {
        check_interrupt();
        if (text.is_cancelled) fail(ErrorCode::cancelled, "the sequence was cancelled");
        const std::int64_t count = std::min(std::ssize(text.tokens) - text.cached, chunk_tokens);
        const auto first = text.tokens.begin() + text.cached;
        StartedStep step = (count == 1 ? model_.stepper(1) : model_.reader())
                               .start({{row_of(text, count)}, {first, first + count}});
        const InterruptScope to_the_end({});  // Later runs, on other queues, count on the cache.
        step.done.wait();
        text.cached += count;
        if (text.cached == std::ssize(text.tokens)) return step;
    }
}

/// It can make room only while no step is under way.
void Generator::Impl::reserve(Text& text, std::int64_t positions) {
    const std::int64_t missing = pages_for(positions) - std::ssize(text.pages);
    if (missing > model_.pool().free_pages()) model_.make_room(missing);
    while (std::ssize(text.pages) < pages_for(positions)) text.pages.push_back(model_.pool().take());
}

/// Ends one step, after it has started the next if that is for the same sequences.
void Generator::Impl::advance(Text& wanted) {
    const std::vector<Text*> batch = choose_batch(wanted);
    if (flights_.empty()) {
        if (batch.empty()) return;  // It has just been cancelled.
        for (Text* text : batch) reserve(*text, text->cached + 1);
        flights_.push_back(launch(batch, false));
        return;
    }
    const auto needs_page = [](const Text* text) {
        return pages_for(text->cached + 1) > std::ssize(text->pages);
    };
    if (batch == flights_.back().texts && flights_.size() == 1 &&
        std::ranges::count_if(batch, needs_page) <= model_.pool().free_pages()) {
        for (Text* text : batch) reserve(*text, text->cached + 1);
        flights_.push_back(launch(batch, true));
    }
    land();
}

/// Those that were added first, and always the wanted one if it can.
std::vector<Text*> Generator::Impl::choose_batch(Text& wanted) const {
    std::vector<Text*> batch;
    std::size_t others = model_.most_rows() - (can_step(wanted) ? 1 : 0);
    for (Text* text : texts_) {
        if (!can_step(*text) || (text != &wanted && others == 0)) continue;
        batch.push_back(text);
        if (text != &wanted) --others;
    }
    return batch;
}

bool Generator::Impl::can_step(const Text& text) const {
    return text.allowed > 0 && text.allowed > in_flight(text) && !text.is_cancelled &&
           text.waiting.size() < most_waiting && text.cached + 1 < model_.context();
}

Generator::Impl::Flight Generator::Impl::launch(const std::vector<Text*>& texts, bool follows_flight) {
    StepInputs inputs{map(texts, [](const Text* text) { return row_of(*text, 1); })};
    if (!follows_flight) inputs.tokens = map(texts, [](const Text* text) { return text->tokens.back(); });
    Flight flight{model_.stepper(texts.size()).start(inputs), texts};
    for (Text* text : texts) ++text->cached;
    return flight;
}

void Generator::Impl::land() {
    const Integers drawn = flights_.front().step.drawn();
    const std::vector<Text*> texts = std::move(flights_.front().texts);
    flights_.pop_front();
    for (std::size_t row = 0; row < texts.size(); ++row)
        if (texts[row]) accept(*texts[row], drawn[row]);
}

/// A token that comes after the end is still what the cache has there, should the text go on with it.
void Generator::Impl::accept(Text& text, std::int64_t token) const {
    text.tokens.push_back(token);
    if (text.allowed == 0) return;
    if (token < 0)
        return end_with(text, ErrorCode::device_failed,
                        "the model's logits are not finite; if its values overflow f16, choose the precision "
                        "bf16 or f32");
    text.waiting.push_back(token);
    text.allowed = contains(text.sampling.stop_tokens, token) ? 0 : text.allowed - 1;
    if (text.allowed > 0 && std::ssize(text.tokens) >= model_.context())
        end_with(text, ErrorCode::invalid_argument,
                 fmt::format("the context of {} tokens is full", model_.context()));
}

}  // namespace clarion
