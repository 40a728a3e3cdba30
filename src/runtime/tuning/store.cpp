#include "runtime/tuning/store.hpp"

#include "core/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <fstream>

namespace clarion {

std::filesystem::path tuning_file(const Device& device) {
    std::string name = device.info().name + " " + device.info().driver;
    constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.";
    for (char& letter : name)
        if (allowed.find(letter) == std::string_view::npos) letter = '-';
    return device.cache_folder() / "tuning" / (name + ".tsv");
}

KernelChoices load_tuning(const Device& device) {
    KernelChoices choices;
    if (device.cache_folder().empty()) return choices;
    std::ifstream file(tuning_file(device));
    for (std::string key, label; std::getline(file, key, '\t') && std::getline(file, label);)
        choices[key] = label;
    return choices;
}

TuningLock::TuningLock(const Device& device) : device_(device) {
    require(!device.cache_folder().empty(), "tuning needs a cache folder; set CLARION_CACHE_DIR");
    const std::filesystem::path path = tuning_file(device).replace_extension(".lock");
    std::error_code reported_by_open;
    std::filesystem::create_directories(path.parent_path(), reported_by_open);
    descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0)
        fail(ErrorCode::invalid_file, "{}: cannot keep the results of tuning there: {}",
             path.parent_path().string(), std::generic_category().message(errno));
    flock(descriptor_, LOCK_EX);
}

TuningLock::~TuningLock() { close(descriptor_); }

void TuningLock::store(KernelChoices choices) const {
    choices.merge(load_tuning(device_));
    write_file(tuning_file(device_), [&](std::ostream& file) {
        for (const auto& [key, label] : choices) file << key << '\t' << label << '\n';
    });
}

}  // namespace clarion
