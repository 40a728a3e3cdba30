#pragma once

#include "bench/result.hpp"

namespace clarion::bench {

/// One line for each result, in the notation of benchdnn's --perf-template.
class PerfTemplate {
public:
    /// Takes "def", "csv", or text with tokens such as %prb% and %0Gflops%. Throws for an unknown token.
    explicit PerfTemplate(const std::string& text);

    /// The template itself, with "def" and "csv" spelt out.
    const std::string& text() const { return text_; }
    /// If the template has commas it is taken for CSV, and text is quoted where it has to be.
    std::string fill(const Result& result, std::size_t index) const;

private:
    std::string text_;
};

}  // namespace clarion::bench
