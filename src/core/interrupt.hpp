#pragma once

// How a host stops long work on one of its threads: an import, a compilation, a loop or a wait.

#include <chrono>
#include <exception>
#include <functional>

namespace clarion {

/// The least time between two questions to the host, and the longest that a wait goes without one.
constexpr std::chrono::milliseconds interrupt_period{50};

/// Not an `Error`, so that nothing takes it for the fault of a node or a kernel and tries another way.
struct Interrupted : std::exception {
    const char* what() const noexcept override { return "the call was interrupted"; }
};

/// Says whether the host wants the work to stop.
using InterruptCheck = std::function<bool()>;

/// Sets the calling thread's check, which may be empty, and gives the former one.
InterruptCheck exchange_interrupt_check(InterruptCheck check);
bool can_be_interrupted();

/// Sets the calling thread's check for as long as it lives.
class InterruptScope {
public:
    explicit InterruptScope(InterruptCheck check) : former_(exchange_interrupt_check(std::move(check))) {}
    InterruptScope(const InterruptScope&) = delete;
    InterruptScope& operator=(const InterruptScope&) = delete;
    ~InterruptScope() { exchange_interrupt_check(std::move(former_)); }

private:
    InterruptCheck former_;
};

/// Throws `Interrupted` if the host wants that. Long work calls it wherever it can stop without harm.
void check_interrupt();

}  // namespace clarion
