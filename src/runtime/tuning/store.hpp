#pragma once

// What tuning found, in one file of the cache folder for each device and driver. A line is a problem's key,
// a tab and an offer's label. Lines that no longer match anything do no harm.

#include "compiler/compiler.hpp"
#include "device/device.hpp"

#include <filesystem>

namespace clarion {

std::filesystem::path tuning_file(const Device& device);

/// Empty if there is no file.
KernelChoices load_tuning(const Device& device);

/// One process at a time holds this, so that tuners disturb neither each other's timings nor the file.
class TuningLock {
public:
    explicit TuningLock(const Device& device);
    TuningLock(const TuningLock&) = delete;
    TuningLock& operator=(const TuningLock&) = delete;
    ~TuningLock();

    /// Adds to what is stored, replacing older choices for the same problems.
    void store(KernelChoices choices) const;

private:
    const Device& device_;
    int descriptor_;
};

}  // namespace clarion
