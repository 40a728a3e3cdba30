#include "core/errors.hpp"
#include "formats/custom_layers.hpp"
#include "onnx/lower.hpp"
#include "onnx/reader.hpp"

namespace clarion {
namespace {

auto with_model(const std::filesystem::path& path, const OnnxOptions& options, auto action) {
    CustomLayers layers = read_custom_layer_files(options.custom_layers);
    try {
        onnx::Model model = onnx::read_model(path);
        model.custom_layers = std::move(layers);
        return action(std::move(model), options);
    } catch (const Error& error) {
        const bool is_valid =
            error.code() == ErrorCode::unsupported || error.code() == ErrorCode::needs_samples;
        const ErrorCode code = is_valid ? error.code() : ErrorCode::invalid_file;
        fail(code, "{}: {}", path.string(), error.what());
    }
}

}  // namespace

Topology load_onnx(const std::filesystem::path& path, const OnnxOptions& options) {
    return with_model(path, options, onnx::lower);
}

std::vector<NodeSupport> query_onnx(const std::filesystem::path& path, const OnnxOptions& options) {
    return with_model(path, options, onnx::query);
}

}  // namespace clarion
