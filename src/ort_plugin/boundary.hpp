#pragma once

// What all callbacks of ONNX Runtime share.

#include "core/errors.hpp"
#include "core/interrupt.hpp"

#include <onnxruntime_cxx_api.h>

namespace clarion::ort {

constexpr const char* provider_name = "ClarionExecutionProvider";

/// The one place where exceptions stop.
OrtStatus* guarded(const auto& action) noexcept {
    try {
        action();
        return nullptr;
    } catch (const Error& error) {
        const std::string message =
            fmt::format("Clarion: {}{}{}", error.what(), error.log().empty() ? "" : "\n", error.log());
        return Ort::GetApi().CreateStatus(error.code() == ErrorCode::invalid_argument ? ORT_INVALID_ARGUMENT
                                                                                      : ORT_EP_FAIL,
                                          message.c_str());
    } catch (const Interrupted&) {
        // A failure of the provider would make Python's session fall back to the CPU for good.
        return Ort::GetApi().CreateStatus(ORT_FAIL, "Clarion: the run was terminated");
    } catch (const std::exception& error) {
        return Ort::GetApi().CreateStatus(ORT_EP_FAIL, error.what());
    }
}

inline void check(const Ort::Status& status) {
    if (!status.IsOK()) throw Ort::Exception(status.GetErrorMessage(), status.GetErrorCode());
}

}  // namespace clarion::ort
