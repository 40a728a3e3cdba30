#include "core/interrupt.hpp"

#include <utility>

namespace clarion {
namespace {

using Clock = std::chrono::steady_clock;

thread_local InterruptCheck wants_stop;
thread_local Clock::time_point next_question;

}  // namespace

InterruptCheck exchange_interrupt_check(InterruptCheck check) {
    next_question = Clock::now() + interrupt_period;
    return std::exchange(wants_stop, std::move(check));
}

bool can_be_interrupted() { return wants_stop != nullptr; }

void check_interrupt() {
    if (!wants_stop || Clock::now() < next_question) return;
    next_question = Clock::now() + interrupt_period;
    if (wants_stop()) throw Interrupted();
}

}  // namespace clarion
