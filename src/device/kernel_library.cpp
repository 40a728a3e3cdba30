#include "device/kernel_library.hpp"

#include "core/checksum.hpp"
#include "core/environment.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "core/utility.hpp"
#include "device/fork.hpp"

#include <future>
#include <thread>

namespace clarion {
namespace {

/// Each program has a fixed cost of about three small kernels, and very large ones crash some compilers.
constexpr std::int64_t smallest_batch = 4;
constexpr std::int64_t largest_batch = 32;
/// A driver may build one batch at a time, and the end of the process waits for those under way.
constexpr std::int64_t largest_background_batch = 8;
constexpr std::size_t recent_programs = 64;

std::int64_t thread_count(const Device& device, Priority priority) {
    // Its builds share one LLVM context without a lock.
    if (device.info().platform == "Oclgrind") return 1;
    return std::max(std::thread::hardware_concurrency() / (priority == Priority::background ? 2 : 1), 1U);
}

/// PoCL has a cache of its own, and compiles every kernel once more to give out a binary. So there the disk
/// cache is on only if the user names a folder.
bool gains_from_cache(const Device& device, const EngineOptions& options) {
    return device.info().platform != "Portable Computing Language" || !options.cache_folder.empty() ||
           !Environment::read().cache_folder.empty();
}

void require_entry_point(const ProgramHandle& program, const KernelCode& kernel) try {
    const Kernel must_exist({program, kernel.entry_point});
} catch (const Error&) {
    fail(ErrorCode::build_failed, "the source has no such entry point");
}

}  // namespace

KernelLibrary::KernelLibrary(const Device& device, const EngineOptions& options)
    : on_progress(options.on_build_progress),
      device_(device),
      cache_(device.cache_folder(), gains_from_cache(device, options) ? options.cache_bytes : 0) {}

std::vector<BuiltKernel> KernelLibrary::get(const std::string& prelude,
                                            const std::vector<KernelCode>& kernels, Priority priority) {
    require_unforked();
    const std::string common = fingerprint(device_.found().identity + prelude);
    const std::vector<std::string> keys = map(kernels, [&](const KernelCode& kernel) {
        return fingerprint(fmt::format("{} {} {} {} {}\n{}", common, kernel.entry_point,
                                       kernel.resident_groups, kernel.needs_sm_90a, kernel.options,
                                       kernel.text));
    });

    std::unique_lock building(building_, std::defer_lock);
    if (priority == Priority::foreground) building.lock();
    std::unique_lock lock(mutex_);
    std::map<std::string, ProgramHandle> found;
    std::map<std::string, const KernelCode*> missing;
    for (std::size_t index = 0; index < kernels.size(); ++index)
        if (!(found[keys[index]] = programs_[keys[index]].lock())) missing[keys[index]] = &kernels[index];
    const std::vector<Job> jobs = divide(missing, priority);
    lock.unlock();
    const std::vector<Loaded> all = run_all(prelude, jobs, priority);
    lock.lock();
    for (const Loaded& loaded : all) {
        remember(loaded);
        for (const std::string& key : loaded.keys) found[key] = loaded.program;
    }
    std::erase_if(programs_, [](const auto& entry) { return entry.second.expired(); });

    std::vector<BuiltKernel> built;
    for (const KernelCode& kernel : kernels)
        built.push_back({found[keys[built.size()]], kernel.entry_point, kernel.items});
    return built;
}

void KernelLibrary::offer(const std::shared_ptr<const KernelBinaries>& binaries) {
    require_unforked();
    const std::scoped_lock lock(mutex_);
    std::erase_if(offered_, [&](const auto& each) { return each.expired() || each.lock() == binaries; });
    offered_.push_back(binaries);
}

void KernelLibrary::record(std::shared_ptr<KernelBinaries> binaries) {
    const std::scoped_lock lock(mutex_);
    recorded_ = std::move(binaries);
}

std::shared_ptr<const KernelBinary> KernelLibrary::find_saved(const std::string& key) const {
    for (const auto& offer : offered_)
        if (const auto binaries = offer.lock())
            for (const KernelBinary& binary : *binaries)
                if (contains(binary.keys, key)) return {binaries, &binary};
    return {};
}

std::vector<KernelLibrary::Job> KernelLibrary::divide(const std::map<std::string, const KernelCode*>& missing,
                                                      Priority priority) const {
    const auto add = [&](Job& job, const std::string& key) {
        job.batch.push_back(missing.at(key));
        job.keys.push_back(key);
    };
    std::vector<Job> jobs;
    std::vector<std::string> shared;
    for (const auto& [key, kernel] : missing) {
        if (const auto saved = find_saved(key)) {
            const auto job = std::ranges::find(jobs, saved, &Job::saved);
            add(job == jobs.end() ? jobs.emplace_back(Job{.saved = saved}) : *job, key);
        } else if (kernel->stands_alone) {
            add(jobs.emplace_back(), key);
        } else {
            shared.push_back(key);
        }
    }

    // Dealing out the longest texts first evens out the batches.
    std::ranges::stable_sort(shared, std::greater{},
                             [&](const std::string& key) { return missing.at(key)->text.size(); });
    const std::int64_t count = std::ssize(shared);
    const std::int64_t largest = priority == Priority::background ? largest_background_batch : largest_batch;
    const std::int64_t batches = std::max(std::min(count / smallest_batch, thread_count(device_, priority)),
                                          ceil_divide(count, largest));
    const std::size_t first = jobs.size();
    jobs.resize(first + batches);
    for (std::int64_t index = 0; index < count; ++index) add(jobs[first + index % batches], shared[index]);
    return jobs;
}

std::vector<KernelLibrary::Loaded> KernelLibrary::run_all(const std::string& prelude,
                                                          const std::vector<Job>& jobs, Priority priority) {
    const bool reports = on_progress && priority == Priority::foreground;
    std::size_t total = 0;
    for (const Job& job : jobs) total += job.batch.size();
    std::vector<Loaded> all;
    std::deque<std::future<std::vector<Loaded>>> running;
    for (std::size_t next = 0, index = 0, done = 0; index < jobs.size(); ++index) {
        check_interrupt();
        for (; next < jobs.size() && running.size() < thread_count(device_, priority); ++next)
            running.push_back(std::async(std::launch::async, [&, next] { return run(prelude, jobs[next]); }));
        if (reports) on_progress(done, total);
        std::ranges::move(running.front().get(), std::back_inserter(all));
        running.pop_front();
        done += jobs[index].batch.size();
    }
    if (reports && total > 0) on_progress(total, total);
    return all;
}

std::vector<KernelLibrary::Loaded> KernelLibrary::run(const std::string& prelude, const Job& job) {
    if (job.saved)
        if (const ProgramHandle program = load_cached(job.saved->code.bytes(), job))
            return {{program, job.saved->keys}};
    const std::string key = fingerprint(join(job.keys));
    if (const auto binary = cache_.find(key))
        if (const ProgramHandle program = load_cached(*binary, job)) return {{program, job.keys}};

    try {
        ++builds_;
        const ProgramHandle program = build_from_source(device_, prelude, job.batch);
        if (job.batch.front()->stands_alone) require_entry_point(program, *job.batch.front());
        if (cache_.is_on()) cache_.store(key, binary_of(program));
        return {{program, job.keys}};
    } catch (const Error& error) {
        if (error.code() != ErrorCode::build_failed) throw;
        if (job.batch.size() == 1) throw RefusedKernel(job.batch[0]->entry_point, error.what(), error.log());
    }
    // Alone, the kernels may be small enough for the compiler, and a failure names the one at fault.
    std::vector<Loaded> singles;
    for (std::size_t index = 0; index < job.batch.size(); ++index)
        singles.push_back(run(prelude, {{job.batch[index]}, {job.keys[index]}}).front());
    return singles;
}

/// Null if the driver refuses the binary, as one may whose version has stayed the same through an update.
ProgramHandle KernelLibrary::load_cached(std::span<const std::byte> binary, const Job& job) try {
    ProgramHandle program = build_from_binary(device_, binary, job.batch.front()->options);
    for (const KernelCode* kernel : job.batch) require_entry_point(program, *kernel);
    ++cached_builds_;
    return program;
} catch (const Error&) {
    return {};
}

void KernelLibrary::remember(const Loaded& loaded) {
    for (const std::string& key : loaded.keys) programs_[key] = loaded.program;
    recent_.push_back(loaded.program);
    if (recent_.size() > recent_programs) recent_.pop_front();
    if (!recorded_) return;
    std::vector<std::byte> binary = binary_of(loaded.program);
    const TensorType type{ElementType::u8, {std::ssize(binary)}};
    recorded_->push_back({loaded.keys, Tensor(type, std::move(binary))});
}

}  // namespace clarion
