#include "api/generation/scheduler.hpp"

namespace clarion {

Generator::Generator(const Engine& engine, const std::filesystem::path& onnx_file, std::int64_t context,
                     const CompileOptions& options)
    : impl_(std::make_shared<Impl>(engine, onnx_file, context, options)) {}

std::int64_t Generator::vocabulary() const { return impl_->vocabulary(); }

struct [[gnu::visibility("hidden")]] Sequence::Impl {
    explicit Impl(std::shared_ptr<Generator::Impl> owner) : generator(std::move(owner)) {
        generator->add(text);
    }
    Impl(const Impl&) = delete;
    Impl& operator=(const Impl&) = delete;
    ~Impl() { generator->remove(text); }

    std::shared_ptr<Generator::Impl> generator;
    Text text;
};

Sequence::Sequence(const Generator& generator) : impl_(std::make_unique<Impl>(generator.impl())) {}
Sequence::Sequence(Sequence&& other) noexcept = default;
Sequence& Sequence::operator=(Sequence&& other) noexcept = default;
Sequence::~Sequence() = default;

std::int64_t Sequence::start(const Integers& tokens, const Sampling& sampling) {
    return impl_->generator->start(impl_->text, tokens, sampling);
}

std::optional<std::int64_t> Sequence::next() { return impl_->generator->next(impl_->text); }

void Sequence::cancel() { impl_->text.is_cancelled = true; }

std::vector<float> Sequence::logits(const Integers& tokens) {
    return impl_->generator->logits(impl_->text, tokens);
}

}  // namespace clarion
