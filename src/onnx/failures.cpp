#include "onnx/failures.hpp"

#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clarion::onnx {

void Failures::add(const std::string& place, const Error& error) {
    others_.push_back(fmt::format("{}: {}", place, error.what()));
    if (error.code() != ErrorCode::unsupported) code_ = ErrorCode::invalid_file;
}

void Failures::throw_if_any(bool could_use_samples) const {
    constexpr std::size_t most_shown = 20;
    std::vector<std::string> lines = others_;
    if (lines.size() > most_shown) {
        lines.resize(most_shown);
        lines.push_back(fmt::format("and {} more", others_.size() - most_shown));
    }
    if (!missing_operators_.empty())
        lines.insert(lines.begin(), "missing operators: " + join(missing_operators_));
    if (lines.empty()) return;
    if (could_use_samples && missing_operators_.empty())
        fail(ErrorCode::needs_samples, "Clarion cannot run this model without samples of its inputs:\n  {}",
             join(lines, "\n  "));
    fail(code_, "{}\n  {}",
         code_ == ErrorCode::unsupported ? "Clarion cannot run this model:" : "the model is invalid:",
         join(lines, "\n  "));
}

}  // namespace clarion::onnx
