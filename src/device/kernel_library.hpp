#pragma once

#include "core/kernel_binary.hpp"
#include "device/build.hpp"
#include "device/disk_cache.hpp"

#include <atomic>
#include <deque>

namespace clarion {

/// The kernels of one device. Each comes from the first of these that has it: a program that is loaded, a
/// saved program, the disk cache, the driver's compiler. Thread-safe.
class KernelLibrary {
public:
    KernelLibrary(const Device& device, const EngineOptions& options);

    /// Builds what it lacks in a few batches at once.
    std::vector<BuiltKernel> get(const std::string& prelude, const std::vector<KernelCode>& kernels,
                                 Priority priority);

    /// Draws on these binaries for as long as someone else keeps them.
    void offer(const std::shared_ptr<const KernelBinaries>& binaries);
    /// Appends to `binaries` all that it loads from now on.
    void record(std::shared_ptr<KernelBinaries> binaries);

    std::int64_t builds() const { return builds_; }
    std::int64_t cached_builds() const { return cached_builds_; }

    /// Set it only while nothing is being built.
    decltype(EngineOptions::on_build_progress) on_progress;

private:
    /// Kernels that become one program.
    struct Job {
        Batch batch;
        std::vector<std::string> keys;
        /// A saved program's binary that holds them.
        std::shared_ptr<const KernelBinary> saved;
    };
    struct Loaded {
        ProgramHandle program;
        std::vector<std::string> keys;
    };

    std::shared_ptr<const KernelBinary> find_saved(const std::string& key) const;
    std::vector<Job> divide(const std::map<std::string, const KernelCode*>& missing, Priority priority) const;
    std::vector<Loaded> run_all(const std::string& prelude, const std::vector<Job>& jobs, Priority priority);
    std::vector<Loaded> run(const std::string& prelude, const Job& job);
    ProgramHandle load_cached(std::span<const std::byte> binary, const Job& job);
    void remember(const Loaded& loaded);

    const Device& device_;
    DiskCache cache_;
    std::atomic<std::int64_t> builds_ = 0;
    std::atomic<std::int64_t> cached_builds_ = 0;

    /// Held throughout a `get` in the foreground, so that two such threads do not build one kernel.
    std::mutex building_;
    /// For the rest. It is not held during a build.
    std::mutex mutex_;
    std::map<std::string, std::weak_ptr<cl::Program>> programs_;
    /// Keeps the latest programs after their last use, since models that follow one another share kernels.
    std::deque<ProgramHandle> recent_;
    std::vector<std::weak_ptr<const KernelBinaries>> offered_;
    std::shared_ptr<KernelBinaries> recorded_;
};

}  // namespace clarion
