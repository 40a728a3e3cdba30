#pragma once

#include "onnx/decoder/decoder.hpp"

#include <clarion/engine.hpp>

namespace clarion {

/// Computes the decoder's masks for the last tokens of a full context, and gives each attention the window
/// that they show. Throws if one is not causal.
void settle_windows(const Engine& engine, onnx::Decoder& decoder, std::int64_t context);

}  // namespace clarion
