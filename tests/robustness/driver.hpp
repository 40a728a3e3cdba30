#pragma once

// A library that stands between Clarion and the OpenCL loader. It counts objects, injects faults, and
// imitates small devices, whose limits it also enforces.
//
// To run any other program on a small device, name it in LD_PRELOAD and set CLARION_TEST_ITEMS to 64 or 256.
// CLARION_TEST_KERNEL_ITEMS then gives its kernels a lower limit. With CLARION_TEST_OPENCL_1_1 set, every
// device reports that version.

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace clarion::testing {

enum class Call { allocation, creation, build, enqueue, wait };

/// A GPU with these limits, no images, no f64 and no SVM.
struct SmallDevice {
    std::size_t items = 64;
    std::uint64_t local_bytes = 16 << 10;
    std::uint64_t allocation_bytes = 128 << 20;
    std::uint64_t memory_bytes = 512 << 20;
};

/// What the driver does differently for as long as this object lives. Set its fields while no call is under
/// way.
struct Mischief {
    Mischief();
    Mischief(const Mischief&) = delete;
    Mischief& operator=(const Mischief&) = delete;
    ~Mischief();

    /// Lets this many calls of the kind pass, and fails the next.
    void fail(Call kind, int passes) {
        failing = kind;
        countdown = passes;
    }
    bool has_failed() const { return countdown < 0; }

    std::optional<Call> failing;
    std::atomic<int> countdown = 0;

    std::optional<SmallDevice> device;
    /// The name of every platform, unless empty.
    std::string platform;
    /// The limit of every kernel, which may be below the device's; or 0.
    std::size_t kernel_items = 0;
    std::function<void(std::string& source)> edit_source;
};

/// The references that the process holds to contexts, queues, buffers, programs, kernels and events.
std::int64_t live_objects();

}  // namespace clarion::testing
