#include "device/fork.hpp"

#include "core/errors.hpp"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <optional>

namespace clarion {
namespace {

/// Only written while the child has one thread.
bool has_forked = false;
std::optional<int> exit_status;

/// The libraries that hold these handlers are linked never to be unloaded.
bool watch_process() {
    return pthread_atfork(nullptr, nullptr, [] { has_forked = true; }) == 0 &&
           on_exit([](int status, void*) { exit_status = status; }, nullptr) == 0;
}

/// Intel's runtime finishes its queues when it is unloaded, which in a child never returns. This runs after
/// the exit handlers and static destructors, but before the loader turns to the drivers, which it loaded
/// later.
[[gnu::destructor]] void leave_child_before_drivers() {
    if (!has_forked || !exit_status) return;
    std::fflush(nullptr);
    std::_Exit(*exit_status);
}

}  // namespace

bool is_forked() noexcept { return has_forked; }

void require_unforked() {
    if (has_forked)
        fail(ErrorCode::no_device,
             "this process was forked from one that had started OpenCL, whose drivers do not survive a fork. "
             "Start workers with spawn (in Python, multiprocessing.get_context('spawn')), or fork before the "
             "first use of a device");
    [[maybe_unused]] static const bool is_watched = watch_process();
}

}  // namespace clarion
