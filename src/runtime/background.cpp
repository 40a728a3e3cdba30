#include "runtime/background.hpp"

#include "core/interrupt.hpp"
#include "device/fork.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

namespace clarion {
namespace {

std::atomic<int> hurries;

class Worker {
public:
    /// It is never destroyed, since other threads and other libraries' destructors may use it to the very
    /// end.
    static Worker& get() {
        static Worker& worker = *new Worker;
        return worker;
    }

    bool add(std::function<void()> job) try {
        const std::scoped_lock lock(mutex_);
        if (is_ending_) return false;
        if (!thread_.joinable()) start();
        jobs_.push_back(std::move(job));
        changed_.notify_one();
        return true;
    } catch (const std::system_error&) {
        return false;
    }

    void end() {
        if (is_forked()) return;
        std::unique_lock lock(mutex_);
        is_ending_ = true;
        changed_.notify_one();
        std::thread thread = std::move(thread_);
        lock.unlock();
        if (thread.joinable()) thread.join();
    }

    bool is_ending() const { return is_ending_; }

private:
    void start();

    void work() {
        for (std::unique_lock lock(mutex_);; lock.lock()) {
            changed_.wait(lock, [&] { return is_ending_ || !jobs_.empty(); });
            if (jobs_.empty()) return;
            const std::function<void()> job = std::move(jobs_.front());
            jobs_.pop_front();
            lock.unlock();
            job();
        }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> jobs_;
    std::thread thread_;
    std::atomic<bool> is_ending_ = false;
};

/// A driver's compiler has static objects, which must outlive the build that is under way.
struct EndsWorker {
    ~EndsWorker() { Worker::get().end(); }
};

void Worker::start() {
    static const EndsWorker at_exit_or_unloading;
    thread_ = std::thread([this] { work(); });
}

/// The compiler may make more such objects later, which would be destroyed sooner. But `exit` destroys its
/// own thread's objects before any static one.
[[gnu::constructor]] void end_with_the_main_thread() {
    if (syscall(SYS_gettid) == getpid()) thread_local const EndsWorker at_exit;
}

}  // namespace

bool run_in_background(std::function<void()> job) { return Worker::get().add(std::move(job)); }

bool is_process_ending() { return Worker::get().is_ending(); }

void rest(std::chrono::nanoseconds time) {
    for (; time.count() > 0 && hurries == 0; time -= interrupt_period) {
        std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(time, interrupt_period));
        check_interrupt();
    }
}

Hurry::Hurry() { ++hurries; }
Hurry::~Hurry() { --hurries; }

}  // namespace clarion
