#pragma once

// The process's one thread for builds that nobody waits for.

#include <chrono>
#include <functional>

namespace clarion {

/// Has `job`, which must not throw, called after the earlier ones. False if it never will be: the process is
/// ending, or can start no thread.
bool run_in_background(std::function<void()> job);

/// True once the process is ending. It waits for the jobs, which should then return soon.
bool is_process_ending();

/// Has a job stand back for other threads. It can be interrupted, and ends as soon as there is a `Hurry`.
void rest(std::chrono::nanoseconds time);

/// Lives while some thread waits for a job.
struct Hurry {
    Hurry();
    Hurry(const Hurry&) = delete;
    Hurry& operator=(const Hurry&) = delete;
    ~Hurry();
};

}  // namespace clarion
