#pragma once

// Each command prints its result on standard output, and throws if it fails.

#include "bench/runner.hpp"
#include "cli/common/model_options.hpp"

#include <clarion/inspect.hpp>

namespace clarion::cli {

void show_devices(bool as_json);
void test_device(const std::string& device);

struct RunArguments {
    /// A level of 0 means that --trace was not given.
    TraceOptions trace{.level = 0};
    bool writes_png = false;
    /// Set for a run in tiles.
    std::optional<std::int64_t> memory_limit;
    std::vector<std::string> further_devices;
};
void run_model(const ModelOptions& options, const RunArguments& arguments);

void compile_model(const ModelOptions& options, const std::filesystem::path& file);

void tune_model(const ModelOptions& options, double seconds);

void dump_model(const ModelOptions& options);

struct VerifyArguments {
    std::vector<std::string> expected_files;
    std::string reference_device;
    std::optional<double> tolerance;
};
void verify_model(const ModelOptions& options, const VerifyArguments& arguments);

void profile_model(const ModelOptions& options, bool writes_files);

struct BenchArguments {
    /// Models, or descriptors if there is a driver.
    std::vector<std::string> subjects;
    std::optional<bench::Driver> driver;
    std::vector<std::string> batch_files;
    std::vector<std::string> axes;
    bench::Method method;

    std::string perf_template;
    std::string markdown_file;
    std::string csv_file;
    std::string json_file;
};
void run_benchmarks(const ModelOptions& options, const BenchArguments& arguments);
void compare_benchmarks(const std::string& before, const std::string& after);

}  // namespace clarion::cli
