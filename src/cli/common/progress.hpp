#pragma once

#include "measure/clock.hpp"

#include <clarion/network.hpp>

namespace clarion::cli {

/// One line on standard error, if that is a terminal and the work takes a while. It vanishes at the end.
class ProgressBar {
public:
    explicit ProgressBar(std::string label) : label_(std::move(label)) {}
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar() { show(1); }

    void show(double fraction);

private:
    std::string label_;
    Stopwatch since_start_;
    bool is_shown_ = false;
};

/// Calls `run` with a progress bar that cancels it on Ctrl-C. A second Ctrl-C ends the process at once.
void run_interruptibly(const std::function<void(const Progress&)>& run);

}  // namespace clarion::cli
