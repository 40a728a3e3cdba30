#include "device/fork.hpp"

#include "core/errors.hpp"

#include <pthread.h>

namespace clarion {
namespace {

/// Only written while the child has one thread.
bool has_forked = false;

}  // namespace

bool is_forked() noexcept { return has_forked; }

void require_unforked() {
    if (has_forked)
        fail(ErrorCode::no_device,
             "this process was forked from one that had started OpenCL, whose drivers do not survive a fork. "
             "Start workers with spawn (in Python, multiprocessing.get_context('spawn')), or fork before the "
             "first use of a device");
    [[maybe_unused]] static const int watch = pthread_atfork(nullptr, nullptr, [] { has_forked = true; });
}

}  // namespace clarion
