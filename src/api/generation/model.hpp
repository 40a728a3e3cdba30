#pragma once

#include "api/generation/stepper.hpp"
#include "onnx/decoder/decoder.hpp"

namespace clarion {

/// A decoder's programs over one copy of its weights, and the pages that they work on.
class DecoderModel {
public:
    DecoderModel(const Engine& engine, const std::filesystem::path& onnx_file, std::int64_t context,
                 CompileOptions options);

    std::int64_t context() const { return context_; }
    std::int64_t vocabulary() const { return vocabulary_; }
    /// The most sequences of one step.
    std::size_t most_rows() const;

    /// Takes any number of tokens of one sequence.
    Stepper& reader() { return stepper_of(0); }
    /// Takes one token of each of so many sequences. The first call for a number may compile.
    Stepper& stepper(std::size_t rows);

    PagePool& pool() { return pool_; }
    /// Like that of the pool, and ends all steppers. No run may be under way.
    void make_room(std::int64_t pages);

private:
    Program compile(std::int64_t rows) const;
    Stepper& stepper_of(std::int64_t rows);

    Engine engine_;
    CompileOptions options_;
    onnx::PagedDecoder decoder_;
    std::int64_t context_;
    std::int64_t vocabulary_;
    PagePool pool_;
    /// Both by their rows, with 0 for the reader.
    std::map<std::int64_t, Program> programs_;
    std::map<std::int64_t, Stepper> steppers_;
    /// The one that was compiled last, which holds the weights of all.
    const Program* newest_ = nullptr;
};

}  // namespace clarion
