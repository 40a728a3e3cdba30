#pragma once

// Which steps of a program may overlap in time, and what keeps the others in order.

#include "compiler/compiled_program.hpp"

namespace clarion {

struct QueuePlan {
    struct Entry {
        std::size_t queue = 0;
        /// The earlier steps whose events it waits for. None follows from the others or from the queue's
        /// order.
        std::vector<std::size_t> waits;
        /// Whether another step waits for it, so that it needs an event.
        bool is_awaited = false;
    };

    /// An input that takes the value of an output.
    struct State {
        std::size_t input = 0;
        std::size_t output = 0;
        /// Whether one piece of memory can hold both. Otherwise two take turns.
        bool is_in_place = false;
    };

    QueueMode mode = QueueMode::in_order;
    std::size_t queue_count = 1;
    /// One for each step.
    std::vector<Entry> entries;
    /// For each buffer of the arena, the later ones in processing order that may yet be in use at the same
    /// time.
    std::vector<std::vector<std::size_t>> rivals;
    std::vector<State> states;
};

/// Follows `options.queue`, and checks `options.states`.
QueuePlan plan_queues(const CompiledProgram& program, const CompileOptions& options);

}  // namespace clarion
