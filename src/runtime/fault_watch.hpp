#pragma once

#include "runtime/primitive_instance.hpp"

#include <chrono>
#include <mutex>

namespace clarion {

/// Watches the flag that a network's kernels set when a wait inside one of them gives up. Thread-safe.
///
/// Reading the flag costs a round trip to the device. But a wait gives up only after seconds, so runs that
/// are seen to end sooner than that need no look at it.
class FaultWatch {
public:
    FaultWatch(Queue queue, Location flag) : queue_(std::move(queue)), flag_(std::move(flag)) {}

    /// Notes that a run is about to be enqueued, and gives its number.
    std::uint64_t start_run();
    /// Throws if this run, which has ended, or an earlier one has failed.
    void check(std::uint64_t run);

private:
    using Clock = std::chrono::steady_clock;

    Queue queue_;
    Location flag_;
    std::mutex mutex_;
    std::uint64_t runs_ = 0;
    /// The start of the first run that is not known to be sound.
    std::optional<Clock::time_point> in_doubt_since_;
};

}  // namespace clarion
