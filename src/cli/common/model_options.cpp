#include "cli/common/model_options.hpp"

#include "cli/common/progress.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cstdio>

namespace clarion::cli {

const std::map<std::string, Precision>& precisions() {
    static const std::map<std::string, Precision> values{{"model", Precision::model},
                                                         {"f32", Precision::f32},
                                                         {"tf32", Precision::tf32},
                                                         {"f16", Precision::f16},
                                                         {"bf16", Precision::bf16}};
    return values;
}

const std::map<std::string, QueueMode>& queue_modes() {
    static const std::map<std::string, QueueMode> values{{"auto", CompileOptions().queue},
                                                         {"in-order", QueueMode::in_order},
                                                         {"multi", QueueMode::multi},
                                                         {"out-of-order", QueueMode::out_of_order}};
    return values;
}

const std::map<std::string, MemoryKind>& memory_kinds() {
    static const std::map<std::string, MemoryKind> values{{"auto", EngineOptions().memory},
                                                          {"buffer", MemoryKind::buffer},
                                                          {"svm", MemoryKind::svm},
                                                          {"usm", MemoryKind::device_usm}};
    return values;
}

CompileOptions compile_options_of(const ModelOptions& options, CompileOptions usual) {
    if (!options.precision.empty()) usual.precision = precisions().at(options.precision);
    if (!options.queue.empty()) usual.queue = queue_modes().at(options.queue);
    if (!options.outputs.empty()) usual.outputs = options.outputs;
    if (!options.kept_in_f32.empty()) usual.kept_in_f32 = options.kept_in_f32;
    if (!options.forced_kernels.empty()) usual.forced_kernels = options.forced_kernels;
    if (options.no_vendor_kernels) usual.vendor_kernels = false;
    usual.disabled_optimizations.insert(options.disabled_optimizations.begin(),
                                        options.disabled_optimizations.end());
    return usual;
}

Engine open_engine(const ModelOptions& options) {
    const auto warn = [](const std::string& message) { fmt::print(stderr, "Warning: {}\n", message); };
    const auto show = [](const std::string& label) {
        return [bar = std::make_shared<ProgressBar>(label)](std::size_t done, std::size_t total) {
            bar->show(static_cast<double>(done) / static_cast<double>(total));
        };
    };
    return Engine({.device = options.device,
                   .memory = memory_kinds().at(options.memory),
                   .on_build_progress = show("Building kernels"),
                   .on_warning = warn,
                   .on_upload_progress = show("Loading weights")});
}

Engine open_announced_engine(const ModelOptions& options) {
    Engine engine = open_engine(options);
    fmt::print("Device: {}\n", engine.device().name);
    std::fflush(stdout);
    return engine;
}

std::optional<Shape> parse_shape(std::string_view argument) {
    if (const std::size_t sign = argument.rfind('='); sign != std::string_view::npos)
        argument.remove_prefix(sign + 1);
    Shape shape;
    while (true) {
        std::int64_t size = 0;
        const auto [end, error] = std::from_chars(argument.data(), argument.data() + argument.size(), size);
        if (error != std::errc() || size < 0) return {};
        shape.emplace_back(size);
        argument.remove_prefix(end - argument.data());
        if (argument.empty()) return shape;
        if (!argument.starts_with('x')) return {};
        argument.remove_prefix(1);
    }
}

}  // namespace clarion::cli
