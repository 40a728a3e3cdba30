#pragma once

#include "api/generation/page_pool.hpp"

#include <array>

namespace clarion {

/// What one run is told of its sequences. Those beyond the listed ones are skipped.
struct StepInputs {
    struct Row {
        /// How many tokens the cache has of it.
        std::int64_t length;
        std::span<const std::int32_t> pages;
        /// As `Sample` takes them.
        std::array<float, 4> settings;
    };

    std::vector<Row> rows;
    /// Equally many for each row. Empty stands for those that the run before draws.
    Integers tokens;
};

/// A run that may be under way.
struct StartedStep {
    /// Both wait for it. The first gives a token for each row.
    Integers drawn() const;
    std::vector<float> logits() const;

    Event done;
    Memory drawn_memory;
    /// Valid until the next run starts.
    Memory logits_memory;
};

/// Runs a program of a `PagedDecoder`. It has two sets of inputs, so that a run can be enqueued while the one
/// before is under way, but no more.
class Stepper {
public:
    Stepper(const Engine& engine, const Program& program, const PagePool& pool);

    StartedStep start(const StepInputs& inputs);

private:
    /// An input that is written only when it changes.
    struct Slot {
        std::optional<Memory> memory;
        std::vector<std::byte> contents;
    };
    struct Slots {
        Slot tokens, lengths, table, settings;
        std::optional<Memory> drawn;
    };

    void supply(const std::string& name, Slot& slot, const TensorType& type,
                std::span<const std::byte> bytes);

    Engine engine_;
    Network network_;
    std::int64_t rows_;
    std::int64_t most_pages_;
    /// The next run's, and the last one's.
    Slots next_, last_;
};

}  // namespace clarion
