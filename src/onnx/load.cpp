#include "core/errors.hpp"
#include "onnx/lower.hpp"
#include "onnx/reader.hpp"

namespace clarion {

Topology load_onnx(const std::filesystem::path& path) {
    try {
        return onnx::lower(onnx::read_model(path));
    } catch (const Error& error) {
        const ErrorCode code =
            error.code() == ErrorCode::unsupported ? error.code() : ErrorCode::invalid_file;
        fail(code, "{}: {}", path.string(), error.what());
    }
}

}  // namespace clarion
