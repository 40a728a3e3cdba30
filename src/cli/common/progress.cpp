#include "cli/common/progress.hpp"

#include "core/errors.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <utility>

namespace clarion::cli {
namespace {

constexpr double quiet_seconds = 0.25;
constexpr int bar_width = 40;
constexpr const char* erase_line = "\r\033[K";

std::atomic<bool> is_interrupted;

class InterruptTrap {
public:
    InterruptTrap() {
        struct sigaction action{};
        action.sa_handler = [](int) { is_interrupted = true; };
        action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
        sigaction(SIGINT, &action, &former_);
    }
    InterruptTrap(const InterruptTrap&) = delete;
    InterruptTrap& operator=(const InterruptTrap&) = delete;
    ~InterruptTrap() { sigaction(SIGINT, &former_, nullptr); }

private:
    struct sigaction former_{};
};

}  // namespace

void ProgressBar::show(double fraction) {
    if (fraction >= 1) {
        if (std::exchange(is_shown_, false)) std::fputs(erase_line, stderr);
        return;
    }
    if (isatty(STDERR_FILENO) == 0 || since_start_.seconds() < quiet_seconds) return;
    const std::string filled(static_cast<std::size_t>(fraction * bar_width), '#');
    fmt::print(stderr, "{}{} [{:<{}}] {:3.0f}%", erase_line, label_, filled, bar_width, fraction * 100);
    is_shown_ = true;
}

void run_interruptibly(const std::function<void(const Progress&)>& run) {
    const InterruptTrap trap;
    ProgressBar bar("Running");
    run([&](double fraction) {
        bar.show(fraction);
        return !is_interrupted;
    });
    if (is_interrupted) fail(ErrorCode::cancelled, "the run was cancelled");
}

}  // namespace clarion::cli
