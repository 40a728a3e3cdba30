#include "runtime/fault_watch.hpp"

#include "core/errors.hpp"

namespace clarion {
namespace {

/// Far below PATIENCE_CYCLES of kernels/common.cl, at any clock rate.
constexpr std::chrono::milliseconds shortest_failure{200};

}  // namespace

std::uint64_t FaultWatch::start_run() {
    const std::scoped_lock lock(mutex_);
    if (!in_doubt_since_) in_doubt_since_ = Clock::now();
    return ++runs_;
}

void FaultWatch::check(std::uint64_t run) {
    const std::scoped_lock lock(mutex_);
    if (!in_doubt_since_) return;
    if (Clock::now() - *in_doubt_since_ >= shortest_failure) {
        std::uint32_t flag = 0;
        queue_.read(flag_.memory, flag_.offset, std::as_writable_bytes(std::span(&flag, 1)));
        if (flag != 0)
            fail(ErrorCode::device_failed,
                 "a wait inside a kernel timed out, so this network's results are wrong; make a new network");
    }
    if (run == runs_) in_doubt_since_.reset();
}

}  // namespace clarion
