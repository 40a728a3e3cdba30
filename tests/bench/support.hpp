#pragma once

#include "formats/text.hpp"

#include <clarion/error.hpp>

#include <gmock/gmock.h>

#include <random>

namespace clarion::bench {

using testing::ElementsAre;
using testing::HasSubstr;

std::string error_of(auto action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "no error";
}

/// A folder for one test.
class Scratch {
public:
    ~Scratch() { std::filesystem::remove_all(folder_); }

    std::filesystem::path write(const std::string& name, std::string_view text) const {
        make_folder((folder_ / name).parent_path());
        write_text(folder_ / name, text);
        return folder_ / name;
    }

private:
    std::filesystem::path folder_ = testing::TempDir() + "clarion-" + std::to_string(std::random_device()());
};

}  // namespace clarion::bench
